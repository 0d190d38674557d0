import numpy as np
import pytest
from PIL import Image

from nmt_jax import UserError
from nmt_jax.evaluation import plots
from nmt_jax.inference.translator import Alignment


def render_attention(directory, sources, weights=None):
    weights = np.eye(2, len(sources)) if weights is None else weights
    plots.draw_attention(Alignment(sources, [" $x^$", "</s>"], weights), directory / "attention.png")
    return np.asarray(Image.open(directory / "attention.png").convert("L"))


def test_draw_attention_darkens_high_weights(tmp_path):
    left, right = (render_attention(tmp_path, ["a", "b", "</s>"], np.eye(3)[[column, column]]) for column in (0, 2))
    difference = left.astype(int) - right
    assert np.argwhere(difference < 0)[:, 1].max() < np.argwhere(difference > 0)[:, 1].min()


def test_draw_attention_finds_a_chinese_font_or_warns(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(plots.log, "handlers", [caplog.handler])
    with monkeypatch.context() as patch:
        patch.setattr(plots.font_manager, "findSystemFonts", list)
        boxes = render_attention(tmp_path, ["我", "渴", "</s>"])
    assert "No installed font has 我 渴" in caplog.text
    caplog.clear()
    characters = render_attention(tmp_path, ["我", "渴", "</s>"])
    if caplog.text:
        pytest.skip("needs a Chinese font")
    assert not np.array_equal(characters, boxes)


def test_draw_attention_rejects_long_sentences_and_unknown_extensions(tmp_path):
    with pytest.raises(UserError, match="201 tokens"):
        render_attention(tmp_path, ["a"] * 201)
    with pytest.raises(UserError, match=r"must be one of \.png"):
        plots.draw_attention(Alignment(["a"], ["b"], np.ones((1, 1))), tmp_path / "attention.txt")
