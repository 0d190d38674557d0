"""What format version 1 wrote must open, translate the same and resume training in every later release.

Never regenerate these fixtures: add a directory for each new version. They are of the reverse task in tests/toys.py.
The tuned run began from a Marian directory, with a mixed-in corpus and a frozen encoder.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from nmt_jax import Translator, train
from tests.toys import write_reverse_task

VERSIONS = sorted(Path(__file__).with_name("fixtures").iterdir())
pytestmark = pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)


@pytest.mark.parametrize("kind", ["run", "export"])
def test_stored_model_gives_the_expected_translations_and_scores(stored, kind):
    expected = json.loads((stored / "expected.json").read_text())
    translator = Translator.load(stored / kind, "float32")
    assert translator.translate(expected["sources"]) == expected["translations"]
    scores = translator.score(list(zip(expected["sources"], expected["translations"], strict=True)))
    np.testing.assert_allclose(scores.log_probability, expected["log_probabilities"], atol=1e-3)


def test_stored_export_gives_the_expected_translations_in_the_default_precision(stored):
    expected = json.loads((stored / "expected.json").read_text())
    assert Translator.load(stored / "export").translate(expected["sources"]) == expected["translations"]


def test_stored_run_resumes(stored, tmp_path):
    progress = train({"training.steps": 1005}, shutil.copytree(stored / "run", tmp_path / "run")).progress
    assert [row["step"] for row in progress.history[-2:]] == [1000, 1005]
    assert progress.history[-1]["valid_accuracy"] > 0.9


def test_stored_export_can_be_fine_tuned(stored, tmp_path):
    settings = {"data.train": write_reverse_task(tmp_path), "training.init": str(stored / "export")}
    tuned = train(settings | {"training.steps": 3, "optimizer.batch_rows": 32}, tmp_path / "run")
    assert tuned.progress.best()["valid_accuracy"] > 0.9
