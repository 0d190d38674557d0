"""Translates a directory tree into another one, which later runs update."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from nmt_jax.documents.extensions import FILE_EXTENSIONS
from nmt_jax.documents.segments import Document, InapplicableDocumentError
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import check_file_count
from nmt_jax.project.output_file import OutputFile
from nmt_jax.project.pretranslator import Pretranslator
from nmt_jax.project.results import SegmentResult
from nmt_jax.project.state import StateStore, open_state_store

logger = logging.getLogger(__name__)

# A batch is written before the next is read, which bounds the memory and what an interruption loses.
_MAX_BATCH_SEGMENTS, _MAX_BATCH_FILES = 5_000, 200

type _Batch = dict[Path, tuple[OutputFile, Document]]


@dataclass
class DirectoryResult:
    """Paths are relative to the input directory."""

    results: list[SegmentResult] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)  # with the reason
    failed: dict[Path, str] = field(default_factory=dict)  # with the error message


def check_directories(input_directory: Path, output_directory: Path) -> None:
    if not input_directory.is_dir():
        raise UserError(f"{input_directory} is not a directory. Check the path of --input.")
    if output_directory.exists() and not output_directory.is_dir():
        raise UserError(f"--input is a directory, but --output {output_directory} is a file. Give a directory.")
    if input_directory.resolve().is_relative_to(output_directory.resolve()):
        raise UserError(f"--output {output_directory} is or contains the input directory. Choose another directory.")


def translate_directory(
    pretranslator: Pretranslator,
    input_directory: str | Path,
    output_directory: str | Path,
    *,
    encoding: str | None = None,
    exclude: Iterable[str | Path] = (),
) -> DirectoryResult:
    """Translates each document to the same relative path in `output_directory`, except the paths in `exclude`.

    An error in one file is logged and reported in the result. See docs/directories.md for what a second run does.
    """
    input_directory, output_directory = Path(input_directory), Path(output_directory)
    check_directories(input_directory, output_directory)
    run = _DirectoryRun(pretranslator, input_directory, output_directory, encoding)
    paths = run.list_documents({Path(path).resolve() for path in (output_directory, *exclude)})
    if paths:
        output_directory.mkdir(parents=True, exist_ok=True)
        with open_state_store(output_directory) as store:
            for batch in run.read_batches(tqdm(paths, unit="file", disable=None, leave=False, delay=1), store):
                run.translate_batch(batch, store)
    _log_skipped_files(run.result.skipped)
    return run.result


@dataclass
class _DirectoryRun:
    pretranslator: Pretranslator
    input_directory: Path
    output_directory: Path
    encoding: str | None
    result: DirectoryResult = field(default_factory=DirectoryResult)

    def list_documents(self, excluded_paths: set[Path]) -> list[Path]:
        def record_error(error: OSError) -> None:
            with self._isolate_errors(Path(error.filename).relative_to(self.input_directory)):
                raise error

        paths = []
        for parent, directory_names, file_names in self.input_directory.walk(on_error=record_error):
            subdirectory_names = set(directory_names)
            for name in [*directory_names, *file_names]:
                path = parent / name
                relative_path = path.relative_to(self.input_directory)
                if reason := _get_skip_reason(path, name in subdirectory_names, excluded_paths):
                    self.result.skipped[relative_path] = reason
                    subdirectory_names.discard(name)
                elif name not in subdirectory_names:
                    paths.append(relative_path)
            directory_names[:] = subdirectory_names
            check_file_count(self.input_directory, len(paths) + len(self.result.skipped))
        return sorted(paths)

    def read_batches(self, paths: Iterable[Path], store: StateStore) -> Iterator[_Batch]:
        batch: _Batch = {}
        for path in paths:
            with self._isolate_errors(path):
                output = OutputFile(self.input_directory / path, self.output_directory / path, store.read_state(path))
                batch[path] = output, output.read_source(self.pretranslator, self.encoding)
            segment_count = sum(len(document.segments) for _, document in batch.values())
            if segment_count >= _MAX_BATCH_SEGMENTS or len(batch) >= _MAX_BATCH_FILES:
                yield batch
                batch = {}
        yield batch

    def translate_batch(self, batch: _Batch, store: StateStore) -> None:
        documents = {path.as_posix(): document for path, (_, document) in batch.items()}
        known_outputs = {key: item for output, _ in batch.values() for key, item in output.state.model_outputs.items()}
        try:
            translated = self.pretranslator.translate_documents(documents, known_outputs)
        except UserError:  # the model refuses a text: translating each file alone shows whose it is
            translated = {}
        for path, (output, document) in batch.items():
            with self._isolate_errors(path):
                if (name := path.as_posix()) not in translated:
                    translated |= self.pretranslator.translate_documents({name: document}, known_outputs)
                state, results, has_changed = output.write_translation(translated[name])
                if state != output.state:
                    store.write_state(path, state)
                self.result.results += results
                (self.result.written if has_changed else self.result.unchanged).append(path)

    @contextmanager
    def _isolate_errors(self, path: Path) -> Iterator[None]:
        source_name = str(self.input_directory / path)
        try:
            yield
        except InapplicableDocumentError as error:
            self.result.skipped[path] = error.reason
        except (UserError, OSError) as error:
            message = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
            self.result.failed[path] = message if str(path) in message else f"{source_name}: {message}"
            logger.error(self.result.failed[path])


def _get_skip_reason(path: Path, is_directory: bool, excluded_paths: set[Path]) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if path.resolve() in excluded_paths:
        return "an output, memory or glossary of this run"
    if not (is_directory or path.is_file()):
        return "not a regular file"
    return None if is_directory or path.suffix.lower() in FILE_EXTENSIONS else "not a supported format"


def _log_skipped_files(skipped: dict[Path, str]) -> None:
    paths_by_reason = defaultdict(list)
    for path, reason in sorted(skipped.items()):
        paths_by_reason[reason].append(str(path))
    for reason, paths in paths_by_reason.items():
        logger.info(f"Skipped {len(paths):,} file(s) ({reason}): {', '.join(paths)}")
