"""Access control: the API key, and the Origin and Host checks that keep out other sites' pages."""

import functools
import ipaddress
import re
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_EXTENSION_ORIGIN_PATTERN = r"[a-z-]+-extension://[\w-]+"  # a browser extension, which the user chose to install


def check_api_key(request_key: object, server_key: str | None) -> None:
    """Raises with LibreTranslate's status codes and messages."""
    if server_key and request_key is None:
        raise HTTPException(400, "Please contact the server operator to get an API key")
    if server_key and not secrets.compare_digest(str(request_key).encode(), server_key.encode()):
        raise HTTPException(403, "Invalid API key")


class OriginCheckMiddleware:
    """Rejects cross-origin requests except from `origins`: any page that the user visits can post to localhost.

    By DNS rebinding, a site can also pass as the server's own origin. With `is_loopback`, the Host header must
    therefore be a name that no third party controls.
    """

    def __init__(self, app: ASGIApp, origins: Sequence[str], is_loopback: bool) -> None:
        self.app, self.origins, self.is_loopback = app, origins, is_loopback
        self.cors_app = CORSMiddleware(
            app, origins, allow_methods=["*"], allow_headers=["*"], allow_origin_regex=_EXTENSION_ORIGIN_PATTERN
        )
        self.hosts = {urlsplit(origin).netloc for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        host, origin = headers.get(b"host", b"localhost").decode("latin-1").lower(), headers.get(b"origin")
        if not self._is_allowed(host, None if origin is None else origin.decode("latin-1")):
            app: ASGIApp = JSONResponse({"error": "This Origin or Host is not allowed. See --allow-origin."}, 403)
        else:
            app = self.cors_app if origin else self.app
        await app(scope, receive, send)

    def _is_allowed(self, host: str, origin: str | None) -> bool:
        if "*" in self.origins:
            return True
        if self.is_loopback and host not in self.hosts and not _is_local_host(host):
            return False
        if origin is None or origin in self.origins:
            return True
        return origin.partition("://")[2] == host or bool(re.fullmatch(_EXTENSION_ORIGIN_PATTERN, origin))


@functools.lru_cache(maxsize=16)
def _is_local_host(host: str) -> bool:
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
        if hostname.rpartition(".")[2] != "localhost" and hostname != "host.docker.internal":
            ipaddress.ip_address(hostname)
    except ValueError:
        return False
    return True
