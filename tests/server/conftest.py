import contextlib
import socket
import threading

import httpx
import pytest
import uvicorn

from nmt_jax.server import create_app


@pytest.fixture
def start_server():
    """Starts a server for a service on a free loopback port, and returns a client for it."""
    with contextlib.ExitStack() as stack:

        def start(service, **options):
            app = create_app(service, **{"request_limit": 100_000, "queue_limit": 64} | options)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            listener = stack.enter_context(socket.socket(proto=socket.IPPROTO_TCP))
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            base_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=base_url, timeout=120, trust_env=False))

        yield start
