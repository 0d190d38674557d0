import shutil
from unittest import mock

import jax
import numpy as np
import pytest

from nmt_jax.training import loop
from nmt_jax.training.run_setup import open_run
from nmt_jax.training.validation import Validator


class FakeTrainStep:
    """Adds 1 to every parameter, and reports a loss of 1 per token."""

    steps_per_call = 1

    def get_local_row_mask(self):
        return None

    def __call__(self, state, inputs):
        metrics = np.array([10.0]), np.array([5]), np.array([10])
        return state._replace(params=jax.tree.map(lambda array: array + 1, state.params)), (metrics, np.array([True]))


@pytest.fixture
def fake_computation(monkeypatch):
    """Makes `train` compile nothing and draw no plot, for tests of its control flow. Validation scores are constant."""
    translator = mock.Mock(translate=lambda sources, **_: sources)
    metrics = {"valid_loss": 1.0, "valid_accuracy": 0.5, "valid_bleu": 10.0}
    monkeypatch.setattr(loop, "compile_train_step", lambda _model, _config, state, _lengths: (FakeTrainStep(), state))
    monkeypatch.setattr(Validator, "_create_translator", lambda *_: translator)
    monkeypatch.setattr(Validator, "_compute_metrics", lambda *_: metrics)
    monkeypatch.setattr("nmt_jax.training.curves.CurveWriter._draw_plot", lambda _: None)


@pytest.fixture(scope="session")
def prepared_template(reverse_task, tmp_path_factory):
    path = tmp_path_factory.mktemp("prepared")
    with open_run(path, reverse_task | {"data.source_lang": "fr", "data.target_lang": "zh-TW"}):
        return path


@pytest.fixture
def prepared_run(prepared_template, tmp_path):
    """A run of the reverse task, labelled fr to zh-TW, that has not taken a step."""
    return shutil.copytree(prepared_template, tmp_path / "prepared")
