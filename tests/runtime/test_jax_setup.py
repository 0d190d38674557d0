import os
import subprocess
import sys

import pytest

from nmt_jax.runtime import processor
from tests.toys import ROOT

PROGRAM = """
import jax
from nmt_jax.runtime import jax_setup
jax_setup.initialize_jax()
print(jax.jit(lambda x: x * 3 + 1)(2))
"""


def run_with_cache(directory):
    environment = os.environ | {"XDG_CACHE_HOME": str(directory)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, cwd=ROOT, capture_output=True, text=True)
    return result.returncode, result.stdout


@pytest.mark.slow
def test_corrupt_compilation_cache_changes_no_result(tmp_path):
    assert run_with_cache(tmp_path) == (0, "7\n")
    [entry] = tmp_path.rglob("*-cache")
    content = entry.read_bytes()
    entry.write_bytes(content[: len(content) // 2])
    assert run_with_cache(tmp_path) == (0, "7\n")


@pytest.mark.slow
def test_unwritable_compilation_cache_changes_no_result(tmp_path):
    (tmp_path / "nmt-jax").touch()  # a file where the directory should be, which stops root too
    assert run_with_cache(tmp_path) == (0, "7\n")


def test_cache_directory_depends_on_the_processor(monkeypatch):
    directory = processor.get_code_cache_directory("1")
    monkeypatch.setattr(processor, "get_processor_features", lambda: frozenset(["sse2"]))
    assert processor.get_code_cache_directory("1") != directory
