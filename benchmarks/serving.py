"""Measures the throughput, latency and memory of `nmt-jax serve`.

    python benchmarks/serving.py --model bundled

The model must translate French to English. Each request is one Tatoeba sentence, and each client sends its next request
as soon as it has a response. The clients share the machine with the server. Every response is compared with `decode`'s.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import get_data_directory, read_lines

COMMAND = [sys.executable, "-m", "nmt_jax"]
CLIENT_COUNT = 32
ROUND_COUNT = 5


class ServerProcess:
    def __init__(self, flags: list[str], expected: dict[str, str]) -> None:
        self.expected, self.mismatches, start_time = expected, [], time.perf_counter()
        self.process = subprocess.Popen([*COMMAND, "serve", *flags, "--port", "0"], stderr=subprocess.PIPE)
        self.port = next(int(line.split(b":")[-1]) for line in self.process.stderr if line.startswith(b"Ready"))
        print(f"ready after {time.perf_counter() - start_time:.1f} s")

    def send_requests(self, texts: Iterable[str]) -> list[float]:
        """Returns the latency of each request in seconds. All use one connection."""
        latencies = []
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            for text in texts:
                body = json.dumps({"q": text, "source": "fr", "target": "en"}).encode()
                start_time = time.perf_counter()
                connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
                result = json.load(connection.getresponse())
                latencies.append(time.perf_counter() - start_time)
                if "error" in result or result["translatedText"] != self.expected.get(text, result["translatedText"]):
                    self.mismatches.append(result)
        return latencies

    def send_concurrent_requests(self, texts: Iterator[str]) -> list[float]:
        with ThreadPoolExecutor(CLIENT_COUNT) as executor:
            return list(itertools.chain.from_iterable(executor.map(self.send_requests, [texts] * CLIENT_COUNT)))

    def get_resident_megabytes(self) -> int:
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) // 1024

    def close(self) -> None:
        self.process.terminate()
        print(f"exit status {self.process.wait()} after SIGTERM")
        print(f"{len(self.mismatches)} errors or differences from decode", *self.mismatches[:5], sep="\n")


def print_latencies(name: str, latencies: list[float], start_time: float) -> None:
    throughput = len(latencies) / (time.perf_counter() - start_time)
    percentiles = statistics.quantiles(latencies, n=100)
    summary = f"median {percentiles[49] * 1000:.1f} ms, 99th percentile {percentiles[98] * 1000:.1f} ms"
    print(f"{name}: {len(latencies):,} requests, {throughput:.0f} per second, {summary}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--precision")
    parser.add_argument("--split", default="test", help="of Tatoeba; tune on valid")
    parser.add_argument("--requests", type=int, default=50_000, help=f"in total, from {CLIENT_COUNT} clients")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model, *(["--precision", arguments.precision] if arguments.precision else [])]
    path = get_data_directory() / f"tatoeba-fr-en/{arguments.split}.fr"
    decoded = subprocess.check_output([*COMMAND, "decode", *flags, "--input", path], text=True)
    lines = read_lines(path)

    with contextlib.closing(ServerProcess(flags, dict(zip(lines, decoded.splitlines(), strict=True)))) as server:
        start_time = time.perf_counter()
        print_latencies("1 client", server.send_requests(lines[:300]), start_time)

        with ThreadPoolExecutor() as executor:
            start_time, document = time.perf_counter(), "\n".join(lines)
            future = executor.submit(server.send_requests, [document])
            latencies = server.send_requests(itertools.takewhile(lambda _: not future.done(), lines))
            print_latencies("beside a document", latencies, start_time)
            print(f"the document: {len(document):,} characters in {future.result()[0]:.1f} s")

        start_time, texts = time.perf_counter(), itertools.cycle(lines)
        latencies, megabytes = [], [server.get_resident_megabytes()]
        for _ in range(ROUND_COUNT):
            latencies += server.send_concurrent_requests(itertools.islice(texts, arguments.requests // ROUND_COUNT))
            megabytes.append(server.get_resident_megabytes())
        print_latencies(f"{CLIENT_COUNT} clients", latencies, start_time)
        print(f"resident MB, before and after each of {ROUND_COUNT} rounds:", *megabytes)


if __name__ == "__main__":
    main()
