"""Serve models over HTTP, with LibreTranslate's API and a web page."""

import argparse
import gc
import importlib.util
import ipaddress
import logging
import os
import re
import signal
import socket
import sys
from typing import get_args

from nmt_jax.cli.arguments import add_language_arguments, load_translator
from nmt_jax.config.schema import Precision
from nmt_jax.errors import UserError

log = logging.getLogger(__name__)

_API_KEY_VARIABLE = "NMT_JAX_API_KEY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", action="append", help="as for decode; repeat it for more language pairs")
    add_language_arguments(parser)
    parser.add_argument("--precision", choices=get_args(Precision), help="default: chosen for this hardware")
    parser.add_argument("--host", default="127.0.0.1", help="default 127.0.0.1, reachable only from this machine")
    parser.add_argument("--port", type=int, default=5000, help="default 5000; 0 picks a free port")
    parser.add_argument("--api-key", metavar="KEY", help=f"required in every POST; default: ${_API_KEY_VARIABLE}")
    parser.add_argument(
        "--allow-origin", action="append", default=[], metavar="URL", help="an origin allowed to call the server"
    )
    parser.add_argument("--request-limit", type=int, default=2_000_000, metavar="BYTES", help="default 2000000")
    parser.add_argument("--queue-limit", type=int, default=512, metavar="REQUESTS", help="default 512")


def run(arguments: argparse.Namespace) -> None:
    api_key = os.environ.get(_API_KEY_VARIABLE) if arguments.api_key is None else arguments.api_key
    if api_key == "":
        raise UserError(f"The API key is empty. Give a key, or omit both --api-key and {_API_KEY_VARIABLE}.")
    if min(arguments.request_limit, arguments.queue_limit) < 1:
        raise UserError("--request-limit and --queue-limit must be at least 1.")
    origins = [_parse_origin(url) for url in arguments.allow_origin]
    if not all(map(importlib.util.find_spec, ["fastapi_offline", "py3langid", "python_multipart", "uvicorn"])):
        raise UserError('Serving needs the `serve` extra. In the project directory, run: pip install ".[serve]"')

    with _bind_socket(arguments.host, arguments.port) as listener:
        import uvicorn

        from nmt_jax.server import ModelRegistry, TranslationService, create_app

        registry = ModelRegistry([load_translator(arguments, model) for model in arguments.model or [None]])
        log.info("Compiling.")
        registry.warm_up()
        address, port = listener.getsockname()[:2]
        is_loopback = ipaddress.ip_address(address).is_loopback
        if not is_loopback and not api_key:
            log.warning("Anyone who can reach this machine can use the server. Set --api-key to restrict it.")
        limits = {"request_limit": arguments.request_limit, "queue_limit": arguments.queue_limit}
        service = TranslationService(registry)
        app = create_app(service, api_key=api_key, origins=origins, is_loopback=is_loopback, **limits)
        # An access log would contain the text and API keys that clients send in the query string.
        server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="error", proxy_headers=False))
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it logs the input that it cannot parse
        # uvicorn catches SIGTERM, finishes the requests in flight, and then re-raises it for this handler.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        gc.freeze()  # each full collection would otherwise traverse JAX's traced objects, blocking all requests
        listener.listen()
        log.info(f"Ready at http://{f'[{address}]' if ':' in address else address}:{port}")
        server.run([listener])


def _parse_origin(url: str) -> str:
    origin = url.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][\w+.-]*://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?", origin):
        raise UserError(f"--allow-origin {url} is not an origin. Give one such as https://example.com, or '*' for all.")
    return origin


def _bind_socket(host: str, port: int) -> socket.socket:
    """Bound but not listening: a port in use is reported at once, and connections are refused during compilation."""
    if not 0 <= port <= 65535:
        raise UserError(f"--port must be between 0 and 65535, got {port}.")
    try:
        family, socket_type, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, socket_type, protocol)  # asyncio sets TCP_NODELAY only if given `protocol`
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    return listener
