"""What earlier runs generated in an output directory, so that a later run can tell a person's edits from it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from nmt_jax.errors import UserError
from nmt_jax.project.pretranslator import ModelOutputs
from nmt_jax.safeguards import Check, Translation

STATE_FILE_NAME = ".nmt-jax.sqlite"


class FileState(NamedTuple):
    generated: bytes | None  # the translated file without anyone's edits; None if no run has written it
    model_outputs: ModelOutputs


class StateStore:
    """A `FileState` for each path below the output directory."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, generated BLOB, outputs TEXT)")

    def read_state(self, path: Path) -> FileState:
        query = "SELECT generated, outputs FROM files WHERE path = ?"
        generated, outputs = self._connection.execute(query, [_make_key(path)]).fetchone() or (None, "[]")
        rows = json.loads(outputs)
        return FileState(
            generated, {key: Translation(text, score, tuple(map(Check, checks))) for key, text, score, checks in rows}
        )

    def write_state(self, path: Path, state: FileState) -> None:
        outputs = [(key, item.text, item.score, item.failed_checks) for key, item in state.model_outputs.items()]
        with self._connection:
            row = _make_key(path), state.generated, json.dumps(outputs)
            self._connection.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", row)


@contextmanager
def open_state_store(directory: Path) -> Iterator[StateStore]:
    path = directory / STATE_FILE_NAME
    try:
        with closing(sqlite3.connect(path)) as connection:
            yield StateStore(connection)
    except sqlite3.Error as error:
        raise UserError(f"{path} cannot be used ({error}). If it is corrupt, delete it: no edit is lost.") from None


def _make_key(path: Path) -> str:
    return path.as_posix().encode(errors="backslashreplace").decode()  # a file name need not be valid UTF-8
