import shutil

import jax
import numpy as np
import pytest

from nmt_jax import UserError
from nmt_jax.storage.export import export_native
from nmt_jax.storage.saved_model import SavedModel, load_model
from tests.toys import ROOT

STORED = ROOT / "tests/formats/fixtures/version-1"


def export_with_params(directory, transform):
    model = load_model(STORED / "export")
    directory.mkdir()
    export_native(SavedModel(model.config, model.tokenizer, jax.tree.map(transform, model.params)), directory)
    return directory


def test_default_model_is_the_base_run_once_it_has_a_checkpoint(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "run", "runs/base", ignore=shutil.ignore_patterns("checkpoints"))
    assert "bundled" in command("export", "--output", "first")[2]
    assert load_model("first").fingerprint() == load_model("bundled").fingerprint()
    shutil.copytree(STORED / "run", "runs/base", dirs_exist_ok=True)
    assert "model in runs/base" in command("export", "--output", "second")[2]
    assert load_model("second").fingerprint() == load_model(STORED / "run").fingerprint()


def test_load_model_refuses_an_export_with_zeroed_weights(tmp_path):
    path = export_with_params(tmp_path / "model", np.copy) / "weights.safetensors"
    assert path.stat().st_mode == path.with_name("source.spm").stat().st_mode
    path.write_bytes(path.read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(UserError, match="fail their checksum"):
        load_model(path.parent)


def test_export_averages_several_models(command, tmp_path):
    models = [export_with_params(tmp_path / str(scale), np.float32(scale).__mul__) for scale in (2, 6)]
    checkpoint = STORED / "run/checkpoints/1000"
    assert command("export", "--model", checkpoint, *models, "--output", tmp_path / "mean")[0] == 0
    jax.tree.map(
        lambda mean, first: np.testing.assert_allclose(mean, 3 * first, rtol=1e-5),
        load_model(tmp_path / "mean").params,
        load_model(checkpoint).params,
    )


def test_export_refuses_to_average_unrelated_models(command, tmp_path):
    shuffled = export_with_params(tmp_path / "shuffled", np.random.default_rng(0).permutation)
    for other, message in (shuffled, "parameters are unrelated"), ("bundled", "it has tokenizer.size=4096"):
        status, _, stderr = command("export", "--model", STORED / "export", other, "--output", tmp_path / "mean")
        assert status == 1 and message in stderr
