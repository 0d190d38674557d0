"""Input files, which may be gzipped or members of a zip archive."""

import functools
import gzip
import io
import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, cast

from nmt_jax.errors import UserError
from nmt_jax.file_io.text_decoding import MAX_LINE_CHARACTERS, get_bom_encoding, read_line_batches

# An archive may decompress to the larger of these two limits. Real corpora compress by a factor of 3 to 30.
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_UNPACKED_RATIO = 200
MAX_FILE_COUNT = 100_000  # in one directory tree or zip archive

_METADATA_PATH = re.compile(r"^__MACOSX/|(^|/)(\.(?!\.?/)|(_about|readme|licen[cs]e)[^/]*$)|\.ids$", re.IGNORECASE)
_ZIP_ENCRYPTED_FLAG = 1


@dataclass(frozen=True)
class InputFile:
    path: Path
    member: str | None = None  # the name inside the zip archive at `path`
    encoding: str | None = None  # applies if the file has no byte-order mark
    content: bytes | None = field(default=None, repr=False)  # of a file in memory, which `path` only names

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def plain_name(self) -> PurePosixPath:
        """The lower-case name of the decompressed file."""
        return PurePosixPath((self.member or self.path.name).lower().removesuffix(".gz"))

    @property
    def is_gzipped(self) -> bool:
        return str(self).lower().endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens the decompressed content."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        with _convert_read_errors(self), ExitStack() as stack:
            stream = stack.enter_context(
                _open_zip(self.path).open(self.member) if self.member else self.path.open("rb")
            )
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if self.is_gzipped else stream

    def read_lines(self, max_line_characters: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
        """Yields the decoded lines with their terminators. See `read_line_batches`."""
        with self.open() as stream:
            for lines in read_line_batches(stream, str(self), self.encoding, max_line_characters):
                yield from lines

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_bom_encoding(self) -> str | None:
        """Returns the encoding that the file's byte-order mark specifies, if it has one."""
        with self.open() as stream:
            return get_bom_encoding(stream.read(3))

    def is_blank(self) -> bool:
        with self.open() as stream:
            return not stream.read(4096).strip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff") and not stream.read(1)

    def check_unpacked_size(self, byte_count: int) -> None:
        if byte_count > self._max_unpacked_bytes:
            raise UserError(
                f"{self} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB and "
                f"{MAX_UNPACKED_RATIO} times its own size. Unpack it first."
            )

    def check_gzip_size(self) -> None:
        """Decompresses up to the limit, because a gzip file, unlike a zip archive, does not store its full size."""
        if self.is_gzipped:
            with self.open() as stream:
                self.check_unpacked_size(stream.seek(self._max_unpacked_bytes + 1))

    @property
    def _max_unpacked_bytes(self) -> int:
        size = _open_zip(self.path).getinfo(self.member).compress_size if self.member else self.path.stat().st_size
        return max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * size)


def find_files(name: str, encoding: str | None) -> list[InputFile]:
    """Returns the named file, or the files in the named directory tree or zip archive, without hidden files or READMEs.

    A path may continue inside an archive: `corpus.zip/train.fr` names a member, and `corpus.zip/locale` a directory.
    """
    path = Path(name).expanduser()
    with _convert_read_errors(name):
        archive = next(
            (item for item in (path, *path.parents) if item.suffix.lower() == ".zip" and item.is_file()), None
        )
        if archive:
            files = [InputFile(archive, member, encoding) for member in _list_members(archive, path)]
        elif path.is_dir():
            files = [InputFile(file, None, encoding) for file in _list_directory(path)]
        elif path.is_file():
            files = [InputFile(path, None, encoding)]
        else:
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise UserError(f"{name} {problem}. Give the path of a corpus file or directory.")
    if not files:
        raise UserError(f"{name}: no corpus file found. Check the contents of {archive or path}.")
    return files


def _list_directory(directory: Path) -> list[Path]:
    def raise_error(error: OSError) -> None:
        raise error

    def walk_files() -> Iterator[Path]:
        for parent, subdirectories, file_names in directory.walk(on_error=raise_error):
            subdirectories[:] = itertools.filterfalse(_METADATA_PATH.search, subdirectories)
            yield from (parent / name for name in file_names if not _METADATA_PATH.search(name))

    paths = list(itertools.islice(walk_files(), MAX_FILE_COUNT + 1))
    check_file_count(directory, len(paths))
    return sorted(filter(os.path.isfile, paths), key=str)


def _list_members(archive: Path, path: Path) -> list[str]:
    all_members = [member for member in _open_zip(archive).infolist() if not member.is_dir()]
    check_file_count(archive, len(all_members))
    members = [member for member in all_members if archive / member.filename == path] or [
        member
        for member in all_members
        if (archive / member.filename).is_relative_to(path) and not _METADATA_PATH.search(member.filename)
    ]
    if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in members):
        raise UserError(f"{archive} is encrypted with a password. Unpack it first.")
    InputFile(archive).check_unpacked_size(sum(member.file_size for member in members))
    return [member.filename for member in members]


def check_file_count(path: Path, file_count: int) -> None:
    if file_count > MAX_FILE_COUNT:
        raise UserError(f"{path} contains more than the limit of {MAX_FILE_COUNT:,} files. Give a part of it.")


def _open_zip(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _open_cached_zip(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=4)
def _open_cached_zip(path: Path, _version: object) -> zipfile.ZipFile:
    """Parsing the central directory again for each member would take quadratic time."""
    return zipfile.ZipFile(path)


@contextmanager
def _convert_read_errors(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(
            f"{name} cannot be read ({error}). Check that it is complete and has the format of its file extension."
        ) from None
