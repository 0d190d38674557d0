import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from nmt_jax.file_io.atomic_write import open_atomic_file


@pytest.fixture
def path(tmp_path):
    (tmp_path / "output.txt").write_bytes(b"old")
    return tmp_path / "output.txt"


@pytest.mark.parametrize("mode", [0o600, 0o755, 0o444])
def test_open_atomic_file_keeps_the_mode_during_and_after_the_write(path, mode):
    path.chmod(mode)
    with open_atomic_file(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", mode)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_sigterm_leaves_the_old_file_and_no_temporary_files(path):
    script = """
import pathlib, signal, sys
from nmt_jax.file_io.atomic_write import open_atomic_file
path = pathlib.Path(sys.argv[1])
with open_atomic_file(path) as file, open_atomic_file(path.with_suffix(".second")):
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGTERM
    assert {item.name: item.read_bytes() for item in path.parent.iterdir()} == {"output.txt": b"old"}


def test_full_disk_error_names_the_destination(path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*output\.txt'"), open_atomic_file(path) as file:
        file.write(b"new")
    assert {item.name: item.read_bytes() for item in path.parent.iterdir()} == {"output.txt": b"old"}


def test_missing_directory_error_names_the_destination(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/a\.txt'"), open_atomic_file(tmp_path / "missing/a.txt"):
        pass
