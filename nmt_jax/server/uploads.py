"""Reads an uploaded document within the server's limits."""

import contextlib
import io
import zipfile
from pathlib import Path, PureWindowsPath

from starlette.exceptions import HTTPException

from nmt_jax.documents import Document, read_document
from nmt_jax.documents.extensions import FILE_EXTENSIONS
from nmt_jax.errors import UserError
from nmt_jax.server.schemas import UploadedFile

MAX_UNPACKED_RATIO = 20  # of a .docx, relative to the request limit
_MAX_STEM_LENGTH = 100


def read_upload(file: UploadedFile, source_lang: str | None, target_lang: str | None, request_limit: int) -> Document:
    path = get_upload_path(file)
    with contextlib.suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # the format's reader reports these
        unpacked_bytes = sum(info.file_size for info in zipfile.ZipFile(io.BytesIO(file.content)).infolist())
        _check_size(unpacked_bytes, MAX_UNPACKED_RATIO * request_limit, "bytes when unpacked")
    document = read_document(path, source_lang=source_lang, target_lang=target_lang, content=file.content)
    character_count = sum(len(part) for segment in document.segments for part in segment.parts if isinstance(part, str))
    _check_size(character_count, request_limit, "characters of text")
    return document


def get_upload_path(file: UploadedFile) -> Path:
    """The file's name without the client's directory, with either kind of separator."""
    path = PureWindowsPath(file.name)
    if not file.name or not file.content:
        raise UserError("Invalid request: empty file")
    if path.suffix.lower() not in FILE_EXTENSIONS:
        raise UserError("Invalid request: file format not supported")
    return Path(path.stem[:_MAX_STEM_LENGTH] + path.suffix)


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise HTTPException(413, f"Invalid request: the file has more than the limit of {limit:,} {unit}. Split it.")
