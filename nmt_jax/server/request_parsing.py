"""Parses a request's parameters from JSON, a form or the query string."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from nmt_jax.errors import UserError
from nmt_jax.server.schemas import UploadedFile

_MAX_FIELDS = 10_000
_BODY_TIMEOUT_SECONDS = 60  # a stalled client would otherwise block shutdown forever


async def read_body(request: Request, limit: int) -> bytes:
    """Starlette's size limit responds in plain text, which LibreTranslate's clients cannot parse."""
    _check_body_size(int(request.headers.get("content-length", 0)), limit)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body), limit)
    except TimeoutError:
        raise HTTPException(408, f"Invalid request: the body took over {_BODY_TIMEOUT_SECONDS} seconds") from None
    return bytes(body)


async def parse_parameters(request: Request, body: bytes) -> dict[str, Any]:
    """A null or empty parameter is dropped, since LibreTranslate treats it as missing."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        parameters = _collect_fields(_parse_urlencoded(query)) if (query := request.scope["query_string"]) else {}
        if media_type == "multipart/form-data":
            parameters |= _collect_fields(await _parse_multipart(request, body))
        elif media_type.endswith("json") or body.startswith(b"{"):  # curl and fetch mislabel JSON by default
            parameters |= _parse_json_object(body)
        else:
            parameters |= _collect_fields(_parse_urlencoded(body))
    except UnicodeError:
        raise UserError("Invalid request: the text is not UTF-8") from None
    except (ValueError, MultiPartException) as error:
        raise UserError(f"Invalid request: the form is malformed ({error})") from None
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}


def _check_body_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"Invalid request: larger than the limit of {limit:,} bytes. Send it in parts.")


def _parse_json_object(body: bytes) -> dict[str, Any]:
    try:
        parameters = from_json(body.decode("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"Invalid JSON format: {error}") from None
    if not isinstance(parameters, dict):
        raise UserError("Invalid JSON format: not an object")
    return parameters


def _parse_urlencoded(encoded: bytes) -> list[tuple[str, str]]:
    # Not Starlette's parser, which decodes the unescaped UTF-8 of `curl -d q=café` as Latin-1.
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS)


async def _parse_multipart(request: Request, body: bytes) -> list[tuple[str, Any]]:
    async def stream_body() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(
        request.headers, stream_body(), max_files=1, max_fields=_MAX_FIELDS, max_part_size=len(body)
    )
    parser.spool_max_size = len(body)  # so that an upload never reaches the disk
    fields: list[tuple[str, Any]] = []
    other_bytes = body
    for name, value in (await parser.parse()).multi_items():
        if isinstance(value, str):
            fields.append((name, value))
            continue
        with value.file as stream:
            content = stream.read()
        if name != "file":
            raise ValueError(f"{name} must not be a file")
        fields.append((name, UploadedFile(value.filename or "", content)))
        other_bytes = body.replace(b"\r\n\r\n" + content + b"\r\n--", b"", 1)
    other_bytes.decode()  # raises for invalid UTF-8, which the parser has decoded as Latin-1
    return fields


def _collect_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A form has no lists or objects, but it may repeat `q`, and give the glossary as JSON."""
    parameters = dict(fields)
    if len(texts := [value for name, value in fields if name == "q"]) > 1:
        parameters["q"] = texts
    if parameters.get("glossary"):
        parameters["glossary"] = _parse_json_object(parameters["glossary"].encode())
    return parameters
