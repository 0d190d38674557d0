import shutil

import pandas as pd
import pytest
from PIL import Image

from nmt_jax import train
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.training import curves
from nmt_jax.training.progress import Progress
from tests.toys import read_metrics


def read_scalars(run):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator", reason="needs the dev extra")
    events = reader.EventAccumulator(str(run.tensorboard_directory)).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.mark.usefixtures("fake_computation")
def test_tensorboard_reads_each_step_once_after_resuming(prepared_run):
    run = RunDirectory(prepared_run)
    train({"training.steps": 30, "training.validate_every": 10}, run.path)
    shutil.rmtree(run.get_checkpoint_path(30))  # as if the process had been killed before saving it
    train({"training.steps": 27}, run.path)
    metrics, history, scalars = read_metrics(run.path), pd.read_csv(run.history_file), read_scalars(run)
    assert [row["step"] for row in metrics] == [5, 10, 15, 20, 25, 27]
    assert scalars["rate"] == [(row["step"], pytest.approx(row["rate"])) for row in metrics]
    assert scalars["loss/train"] == [(row["step"], pytest.approx(row["loss"])) for row in metrics]
    assert scalars["bleu/valid"] == [(row.step, pytest.approx(row.valid_bleu)) for row in history.itertuples()]
    assert all(speed > 0 for _, speed in scalars["tokens_per_second"])


def test_curve_writer_redraws_the_plot_and_survives_a_failure(tmp_path, monkeypatch, caplog):
    row = {"step": 10, "seconds": 1, "target_tokens": 9, "loss": float("nan"), "accuracy": 0, "rate": 0}
    run = RunDirectory(tmp_path / "run")
    run.path.mkdir()
    writer = curves.CurveWriter(run, Progress(), [row])
    writer.draw_plot_if_due()
    assert not run.curves_file.exists()
    monkeypatch.setattr(curves, "PLOT_INTERVAL_SECONDS", 0)
    writer.draw_plot_if_due()
    with Image.open(run.curves_file) as image:
        assert image.format == "PNG" and len(image.getcolors(10**6)) > 100

    shutil.rmtree(run.path)
    monkeypatch.setattr(curves.log, "handlers", [caplog.handler])
    writer.close()
    assert "Could not draw" in caplog.text
