"""Plots of training curves and of attention weights. They need no display, and do not change pyplot's state."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Alignment

log = logging.getLogger(__name__)

MAX_PLOTTED_TOKENS = 200  # per axis of an attention plot
_PLOT_EXTENSIONS = (".png", ".svg", ".pdf")
_DEFAULT_FONT = "DejaVu Sans"  # bundled with Matplotlib
_INCHES_PER_TOKEN = 0.3
_PANELS = {
    "Loss": {"loss/train": "training (with any smoothing and dropout)", "loss/valid": "validation"},
    "Validation BLEU (greedy)": {"bleu/valid": "validation"},
    "Learning rate": {"rate": "training"},
    "Target tokens per second": {"tokens_per_second": "training"},
}


def draw_curves(curves: Mapping[str, Mapping[int, float]], best_step: int | None, path: Path) -> None:
    """`curves` maps each TensorBoard tag to its values by step."""
    with _open_figure(path, 10, 6.5) as figure:
        figure.subplots_adjust(left=0.07, right=0.98, bottom=0.08, top=0.95, hspace=0.22, wspace=0.16)
        panels = figure.subplots(2, 2, sharex=True)
        for axes, (title, labels) in zip(panels.flat, _PANELS.items(), strict=True):
            for name in filter(curves.__contains__, labels):
                steps, values, is_validation = list(curves[name]), list(curves[name].values()), name.endswith("/valid")
                marker = "o" if is_validation or len(steps) == 1 else ""
                axes.plot(
                    steps, values, f"C{is_validation:d}-{marker}", linewidth=1.2, markersize=4, label=labels[name]
                )
                if is_validation and best_step is not None and best_step in curves[name]:
                    axes.plot(best_step, curves[name][best_step], "k*", markersize=10, label="best checkpoint")
            if not axes.lines:
                axes.text(0.5, 0.5, "no validation yet", color="grey", ha="center", transform=axes.transAxes)
            axes.set_title(title, loc="left")
            axes.set_ylim(0, 1.04 * axes.get_ylim()[1])
            axes.grid(alpha=0.3)
        panels[0, 0].legend()
        for axes in panels[1]:
            axes.set(xlabel="step", xlim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))


def draw_attention(alignment: "Alignment", path: str | Path) -> None:
    """A heat map of cross-attention, with one row per target token and one column per source token."""
    sides = alignment.source_pieces, alignment.target_pieces
    sources, targets = ([token.strip() or "␣" for token in tokens] for tokens in sides)
    if (token_count := max(len(sources), len(targets))) > MAX_PLOTTED_TOKENS:
        raise UserError(f"An attention plot is limited to {MAX_PLOTTED_TOKENS} tokens, got {token_count:,} tokens.")
    families = _find_font_families("".join([*sources, *targets]))
    font: dict[str, Any] = {"fontfamily": families, "fontsize": 11, "parse_math": False}
    width, height = len(sources) * _INCHES_PER_TOKEN, len(targets) * _INCHES_PER_TOKEN
    with _open_figure(Path(path), width, height, bbox_inches="tight") as figure:  # expands to fit the labels
        axes = figure.add_axes((0, 0, 1, 1))
        image = axes.matshow(alignment.weights, cmap="Blues", vmin=0, vmax=1)
        is_upright = max(map(len, sources[:-1]), default=0) <= 1  # such as Chinese characters
        rotation: dict[str, Any] = {} if is_upright else {"rotation": 60, "ha": "left", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(sources)), sources, **rotation, **font)
        axes.set_yticks(range(len(targets)), targets, **font)
        axes.tick_params(length=0, pad=5)
        colorbar_axes = figure.add_axes((1 + 0.15 / width, 0, 0.12 / width, min(1, 3 / height)))
        figure.colorbar(image, colorbar_axes, label="attention", ticks=[0, 0.5, 1])


def check_plot_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _PLOT_EXTENSIONS:
        raise UserError(f"A plot's file extension must be one of {', '.join(_PLOT_EXTENSIONS)}, got {path}.")


@contextlib.contextmanager
def _open_figure(path: Path, width: float, height: float, bbox_inches: str | None = None) -> Iterator[Figure]:
    check_plot_path(path)
    buffer = io.BytesIO()
    with style.context("default"), warnings.catch_warnings():
        # `_find_font_families` reports missing glyphs in one line.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=120)
        yield figure
        figure.savefig(buffer, format=path.suffix[1:].lower(), bbox_inches=bbox_inches)
    with open_atomic_file(path) as file:
        file.write(buffer.getvalue())


def _find_font_families(text: str) -> Sequence[str]:
    """Installed font families that together cover as many characters of `text` as possible."""

    def find_missing_characters(characters: set[str], path: str) -> set[str]:
        font = font_manager.get_font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}

    families = [_DEFAULT_FONT]
    missing = find_missing_characters(set(filter(str.isprintable, text)), font_manager.findfont(_DEFAULT_FONT))
    # Matplotlib's font list is cached on its first run, and lacks any font installed since.
    font_paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(font_paths, key=lambda path: ("regular" not in path.lower(), path)):
        with contextlib.suppress(RuntimeError, OSError):  # a bitmap font, or a corrupt file
            if missing and (still_missing := find_missing_characters(missing, path)) != missing:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing = still_missing
    if missing:
        examples = " ".join(sorted(missing)[:5])
        log.warning(f"No installed font has {examples}, so they are drawn as boxes. The Noto fonts cover most scripts.")
    return families
