"""The cache of machine code, and the fallback to the references."""

import functools

import pytest

from nmt_jax.ops.cpu import kernel_ops, loader, selection
from nmt_jax.ops.cpu.packing import pack_matrix
from nmt_jax.ops.dispatch import Ops

HOST_SETS = selection.find_host_instruction_sets()
pytestmark = pytest.mark.skipif(not HOST_SETS, reason="this processor has no kernels")


@pytest.fixture
def fresh_selection(monkeypatch):
    monkeypatch.setattr(selection, "_load_host_library", functools.cache(selection._load_host_library.__wrapped__))


@pytest.fixture
def fake_builds(monkeypatch, tmp_path):
    """Records each build, and each piece of machine code that would be loaded."""
    events = []
    monkeypatch.setattr(loader, "get_code_cache_directory", lambda version: tmp_path)
    monkeypatch.setattr(loader, "_build_machine_code", lambda _: events.append("build") or b"machine code")
    monkeypatch.setattr(loader, "register_library", lambda machine_code, *_: events.append(machine_code))
    return events


def test_corrupt_cache_entry_is_rebuilt_and_never_loaded(fake_builds, tmp_path):
    loader.load_library(HOST_SETS[0], lambda library: None)
    loader.load_library(HOST_SETS[0], lambda library: None)
    [entry] = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1] + b"!")
    loader.load_library(HOST_SETS[0], lambda library: None)
    assert fake_builds == ["build", b"machine code", b"machine code", "build", b"machine code"]


def test_code_that_fails_its_self_test_is_neither_used_nor_cached(fresh_selection, fake_builds, monkeypatch, tmp_path):
    def fail_self_test(library):
        raise RuntimeError("wrong results")

    monkeypatch.setattr(selection, "run_self_test", fail_self_test)
    assert selection.select_inference_ops(Ops()) == Ops()
    assert not list(tmp_path.iterdir())


def test_self_test_detects_weights_in_another_layout(monkeypatch):
    library = selection.find_library(Ops().profile)
    selection.run_self_test(library)
    monkeypatch.setattr(kernel_ops, "pack_matrix", lambda matrix, layout: pack_matrix(matrix[::-1], layout))
    with pytest.raises(RuntimeError, match="self-test"):
        selection.run_self_test(library)


def test_unknown_processor_gets_the_references_and_one_warning(fresh_selection, monkeypatch):
    warnings = []
    monkeypatch.setattr(selection, "find_host_instruction_sets", list)
    monkeypatch.setattr(selection.log, "warning", warnings.append)
    assert selection.get_default_precision() == Ops().profile.float_precision
    assert selection.select_inference_ops(Ops()) == Ops()
    assert len(warnings) == 1 and "without the CPU kernels" in warnings[0]
