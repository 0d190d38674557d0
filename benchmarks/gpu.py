"""Checks a GPU's results against the CPU's, and measures its speed: in under 8 minutes, with no network.

    python benchmarks/gpu.py [agreement] [training] [decoding] [quality] [--output FILE] [--toy]

Each workload has a process of its own. All of them compile at once, and then each is timed while the others wait. A
part that fails does not stop the others. `--toy` shrinks the workloads, so that they run on a CPU.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from measuring import ROOT, get_tatoeba_paths, measure_command

# Dense bfloat16 TFLOP/s, from NVIDIA's data sheets. The first key that the device's name contains applies.
PEAK_TERAFLOPS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200": 989, "A100": 312, "L40S": 362}
type Part = Callable[[], Iterator[str]]


class WorkloadProcess:
    def __init__(self, function: str, *arguments: object, **variables: str) -> None:
        command = [sys.executable, __file__, "--workload", json.dumps([function, *arguments])]
        environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | variables
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.function, self.process = function, subprocess.Popen(command, env=environment, text=True, **pipes)
        started_workloads.append(self)

    def wait_until_compiled(self) -> None:
        for line in self.process.stdout:
            if line == "READY\n":
                return

    def measure(self) -> dict:
        output, _ = self.process.communicate("\n")
        if self.process.returncode:
            raise RuntimeError(f"{self.function} ended with status {self.process.returncode}")
        return json.loads(output.splitlines()[-1])


started_workloads: list[WorkloadProcess] = []


def run_workload(function: str, *arguments: object) -> None:
    module, name = function.split(".")
    workload = getattr(importlib.import_module(module), name)(*arguments)
    next(workload)
    print("READY", flush=True)
    input()
    print(json.dumps(next(workload)))


def start_agreement(toy: bool) -> Part:
    def start_pair(precision: str, **variables: str) -> list[WorkloadProcess]:
        return [
            WorkloadProcess(
                "gpu_workloads.train_synthetic", "toy", precision, {"training.steps_a_call": 2}, **variables
            ),
            WorkloadProcess("gpu_workloads.translate_test_set", precision, 20 if toy else 500, **variables),
        ]

    # Unless told otherwise, a recent GPU rounds the inputs of a float32 matmul to 19 bits.
    cpu, exact = start_pair("float32", JAX_PLATFORMS="cpu"), {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    cases = [("float32", start_pair("float32", **exact), 1e-4, 0.99), ("bfloat16", start_pair("bfloat16"), 1e-2, 0.9)]

    def report() -> Iterator[str]:
        expected = cpu[0].measure() | cpu[1].measure()
        for precision, workloads, tolerance, min_fraction in cases:
            actual = workloads[0].measure() | workloads[1].measure()
            error = np.abs(np.divide(actual["losses"], expected["losses"]) - 1).max()
            fraction = np.mean(np.array(actual["texts"]) == expected["texts"])
            yield f"{precision} against the CPU: losses within {error:.1e}, {fraction:.1%} of translations identical"
            if not (error < tolerance and fraction >= min_fraction):
                raise RuntimeError(f"the device disagrees with the CPU in {precision}")

    return report


def start_training(toy: bool) -> Part:
    sizes = {name: "toy" if toy else name for name in ("big", "base", "small")}
    native = {
        name: WorkloadProcess("gpu_workloads.train_synthetic", size, "bfloat16", {}) for name, size in sizes.items()
    }
    peers = {
        name: WorkloadProcess("gpu_peers.train_pytorch", sizes["base"], is_compiled)
        for name, is_compiled in (("eager", False), ("compiled", True))
    }

    def report() -> Iterator[str]:
        rates = {}
        for name, workload in native.items():
            result = workload.measure()
            rates[name] = result["tokens_per_second"]
            # Sources are as long as targets, so each parameter meets as many tokens. Attention counts for nothing.
            teraflops = 6 * result["matrix_parameters"] * rates[name] / 1e12
            peak = next((peak for device, peak in PEAK_TERAFLOPS.items() if device in result["device"]), np.nan)
            yield (
                f"{name} on {result['device']}: {rates[name]:,.0f} target tokens/s, {teraflops:.3g} TFLOP/s, "
                f"{teraflops / peak / result['device_count']:.1%} of peak, {result['temporary_gb']:.1f} GB temporary"
            )
        for name, workload in peers.items():
            rate = workload.measure()["tokens_per_second"]
            yield f"base in {name} PyTorch: {rate:,.0f} target tokens/s; ratio {rates['base'] / rate:.2f}"

    return report


def start_decoding(toy: bool) -> Part:
    count, single_count = (100, 5) if toy else (20_000, 200)
    cases = {"beam 4": (count, 4, False), "greedy": (count, 1, False), "one per call": (single_count, 4, True)}
    workloads = {name: WorkloadProcess("gpu_workloads.measure_decoding", *case) for name, case in cases.items()}

    def report() -> Iterator[str]:
        for name, workload in workloads.items():
            rates = workload.measure().values()
            yield "Bundled model, {}: {:,.0f} sentences/s; {:,.0f} with --raw".format(name, *rates)
        if importlib.util.find_spec("ctranslate2") is None:
            yield "CTranslate2 is not installed, so decoding has no peer."
            return
        with tempfile.TemporaryDirectory() as scratch:
            flags = "--model", "bundled", "--format", "ctranslate2", "--output", f"{scratch}/model"
            measure_command(sys.executable, "-m", "nmt_jax", "export", *flags, JAX_PLATFORMS="cpu")
            rate = WorkloadProcess("gpu_peers.measure_ctranslate2", flags[-1], count, 4).measure()[
                "sentences_per_second"
            ]
        yield f"CTranslate2, beam 4: {rate:,.0f} sentences/s"

    return report


def start_quality(toy: bool) -> Part:
    def report() -> Iterator[str]:
        with tempfile.TemporaryDirectory() as scratch:
            run, corpus = (
                Path(scratch, "run"),
                ["--train", *get_tatoeba_paths("train"), "--valid", *get_tatoeba_paths("valid")],
            )
            command = [sys.executable, ROOT / "train.py", *corpus, "--workdir", run]
            training = measure_command(
                *command, *(["--steps", 10] if toy else ["--minutes", 1]), XDG_CACHE_HOME=scratch
            )
            print(training.output, file=sys.stderr)
            command = [
                sys.executable,
                "-m",
                "nmt_jax",
                "evaluate",
                "--model",
                run,
                "--test",
                *get_tatoeba_paths("test"),
                "--json",
            ]
            output = measure_command(*command, JAX_PLATFORMS="cpu").output
        bleu = json.loads(next(line for line in output.splitlines() if line.startswith("{")))["bleu"]
        yield f"Tatoeba: test BLEU {bleu:.1f} after {training.seconds:.0f} s, start-up and compilation included"

    return report


def main() -> int:
    starters = {
        "agreement": start_agreement,
        "training": start_training,
        "decoding": start_decoding,
        "quality": start_quality,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(starters))
    parser.add_argument("--output", default=os.devnull, help="a file that also gets each result, as it comes")
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--workload", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.workload:
        run_workload(*arguments.workload)
        return 0
    parts, status = [starters[name](arguments.toy) for name in arguments.parts], 0
    for workload in started_workloads:
        workload.wait_until_compiled()
    with Path(arguments.output).open("a", buffering=1) as output:
        for report in parts:
            try:
                for line in report():
                    print(line, flush=True)
                    print(line, file=output)
            except (Exception, SystemExit):
                traceback.print_exc()
                status = 1
    for workload in started_workloads:
        workload.process.kill()
    return status


if __name__ == "__main__":
    sys.exit(main())
