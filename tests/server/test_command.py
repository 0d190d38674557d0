import json
import signal
import socket
import subprocess
import sys
import time

import httpx
import pytest


@pytest.mark.slow
def test_serve_finishes_requests_in_flight_on_sigterm_and_logs_no_text(trained_run):
    command_line = [sys.executable, "-m", "nmt_jax", "serve", "--model", trained_run, "--port", "0"]
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            base_url = next(line.split()[-1] for line in process.stdout if line.startswith("Ready"))
            request = {"q": "cat dog hen", "source": "fr", "target": "en"}

            def stream_body_across_sigterm():
                yield b"{"
                assert httpx.post(f"{base_url}/translate", params=request, trust_env=False).status_code == 200
                process.send_signal(signal.SIGTERM)
                time.sleep(0.5)
                yield json.dumps(request).encode()[1:]

            response = httpx.post(
                f"{base_url}/translate", content=stream_body_across_sigterm(), timeout=60, trust_env=False
            )
            assert response.json() == {"translatedText": "hen dog cat"}
            assert base_url.startswith("http://127.0.0.1:") and (process.wait(60), process.stdout.read()) == (0, "")
        finally:
            process.kill()


def test_serve_reports_invalid_arguments_in_one_line(command):
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        for flags, message in (
            (["--port", occupied.getsockname()[1]], "Choose another --host or --port"),
            (["--port", 70_000], "between 0 and 65535"),
            (["--port", 0, "--model", "nowhere"], "--model"),
            (["--api-key", ""], "The API key is empty"),
            (["--allow-origin", "example.com"], "such as https://example.com"),
            (["--queue-limit", 0], "at least 1"),
        ):
            status, _, stderr = command("serve", *flags)
            assert status == 1 and message in stderr and stderr.count("\n") == 1
