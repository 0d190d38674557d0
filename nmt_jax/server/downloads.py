"""Translated files that wait for their download, in memory only."""

import asyncio
import secrets
from typing import NamedTuple

from starlette.exceptions import HTTPException

EXPIRY_SECONDS = 600
MAX_STORED_BYTES = 256 * 2**20
_MIN_CHARGED_BYTES = 4096  # so that the limit also bounds the number of small files


class Download(NamedTuple):
    file_name: str
    content: bytes


class DownloadStore:
    """A file is deleted when it is downloaded or expires. Only the event loop's thread may call the methods."""

    def __init__(self) -> None:
        self._downloads: dict[str, Download] = {}
        self._stored_bytes = 0

    def add_download(self, download: Download) -> str:
        """Returns the token that authorizes the download."""
        if self._stored_bytes >= MAX_STORED_BYTES:
            raise HTTPException(429, "Slowdown: too many translated files are waiting", {"Retry-After": "60"})
        token = secrets.token_hex(16)
        self._downloads[token] = download
        self._stored_bytes += _get_charged_bytes(download)
        asyncio.get_running_loop().call_later(EXPIRY_SECONDS, self.pop_download, token)
        return token

    def pop_download(self, token: str) -> Download | None:
        if download := self._downloads.pop(token, None):
            self._stored_bytes -= _get_charged_bytes(download)
        return download


def _get_charged_bytes(download: Download) -> int:
    return max(len(download.content), _MIN_CHARGED_BYTES)
