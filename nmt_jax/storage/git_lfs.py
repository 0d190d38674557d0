"""Recognizes a model that was cloned without Git LFS, and so has pointers in place of its large files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from nmt_jax.errors import UserError

_POINTER_PREFIX = b"version https://git-lfs"
_MAX_POINTER_BYTES = 1024


@contextlib.contextmanager
def explain_lfs_pointers(directory: Path) -> Iterator[None]:
    """Replaces a `UserError` about a corrupt file with its cause, if `directory` has pointers."""
    try:
        yield
    except UserError as error:
        if "corrupt" in str(error) and (
            names := sorted(path.name for path in directory.iterdir() if _is_pointer(path))
        ):
            raise UserError(
                f"{directory} has Git LFS pointers in place of {', '.join(names)}.\n"
                "Install git-lfs and run `git lfs pull` there."
            ) from error
        raise


def _is_pointer(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _MAX_POINTER_BYTES and path.read_bytes().startswith(_POINTER_PREFIX)
