"""Atomic file replacement: an interrupted write leaves the old file and no temporary file."""

import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_DISK_FULL_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

_temporary_paths: set[Path] = set()


@contextmanager
def open_atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a temporary file that replaces `path`, with its mode, when the block exits without an exception."""
    if path.parent == Path("/dev") or (path.exists() and not path.is_file()):  # /dev/stdout, or a named pipe
        with add_path_to_disk_errors(path), path.open("ab") as file:
            yield file
        return
    destination = path.resolve()
    # The name is truncated to stay within the file system's limit of 255 bytes.
    temporary_path = destination.with_name(f".{destination.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with add_path_to_disk_errors(path), remove_on_exit(temporary_path):
            with temporary_path.open("xb") as file:
                if destination.exists():  # before writing, so that a private file's content is never readable
                    shutil.copymode(destination, temporary_path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(destination)
    except OSError as error:
        if error.filename == str(temporary_path):
            error.filename = str(path)
        raise


@contextmanager
def add_path_to_disk_errors(path: Path) -> Iterator[None]:
    """Sets `filename` on a disk-full OSError, which `write` and `close` raise without one."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FULL_ERRORS and error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def remove_on_exit(path: Path) -> Iterator[None]:
    """Removes a temporary file or directory when the block exits, or when SIGTERM or SIGHUP terminates the process."""
    is_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    # A handler that the application has installed stays in charge.
    signals = [item for item in _TERMINATION_SIGNALS if is_main_thread and signal.getsignal(item) == signal.SIG_DFL]
    _temporary_paths.add(path)
    for signal_number in signals:
        signal.signal(signal_number, _handle_termination)
    try:
        yield
    finally:
        _remove_path(path)
        _temporary_paths.discard(path)
        for signal_number in signals:
            signal.signal(signal_number, signal.SIG_DFL)


def _handle_termination(signal_number: int, _frame: object) -> None:
    for path in list(_temporary_paths):
        _remove_path(path)
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    raise SystemExit(128 + signal_number)  # PID 1 of a container ignores a signal whose action is the default


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
