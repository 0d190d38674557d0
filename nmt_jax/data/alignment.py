"""Detects misalignment between the sides of a corpus, with no knowledge of its languages.

Where a sentence is longer than the previous one, so is its translation. These length differences are cross-correlated
between the sides in each window of the corpus. A window is misaligned if the correlation is much higher at a nonzero
lag, or if there is none although the sentences are long and varied enough to show it.
"""

from dataclasses import dataclass

import numpy as np

# Short windows detect local misalignment. Long ones detect large shifts and weak correlations.
_WINDOW_SIZES = (200, 2_000)
_MAX_CHECKED_PAIRS = 200_000
_MIN_PAIRS = 12


@dataclass(frozen=True)
class Misalignment:
    fraction: float  # of the corpus
    pair_count: int  # an estimate
    start: int  # the pair index of the first misaligned window


def find_misalignment(features: np.ndarray, mask: np.ndarray) -> Misalignment | None:
    """Checks the pairs for which `mask` is true."""
    indices = np.flatnonzero(mask)
    if len(indices) < _MIN_PAIRS:
        return None
    results = []
    for min_size in _WINDOW_SIZES:
        window_count = max(1, len(indices) // min_size)
        size = len(indices) // window_count
        starts = np.linspace(0, len(indices) - size, min(window_count, _MAX_CHECKED_PAIRS // size)).astype(int)
        misaligned = _find_misaligned_windows(features[indices[starts[:, None] + np.arange(size)]])
        if fraction := float(misaligned.mean()):
            results.append(Misalignment(fraction, round(fraction * len(indices)), int(indices[starts[misaligned][0]])))
    # Short windows locate the shift more precisely, so long ones count only if they detect much more.
    return results[-1] if results and results[-1].fraction > 2 * results[0].fraction else next(iter(results), None)


def _find_misaligned_windows(windows: np.ndarray) -> np.ndarray:
    """Maps features [window, pair] to a mask [window]."""
    letters, size = windows["letters"], windows.shape[1]
    lengths = np.diff(np.log(letters + 5.0), axis=1)  # [window, pair, side]
    # Question marks reveal a shift in a corpus that is sorted by length.
    questions = np.diff(windows["question"].astype(float), axis=1)
    length_correlations, question_correlations = _cross_correlate(lengths), _cross_correlate(questions)
    enough_questions = (np.abs(questions).sum(axis=1) >= 10).all(axis=1)

    has_sentences = (np.median(letters, axis=1) >= 15).all(axis=1)
    is_varied = (lengths.std(axis=1) >= 0.2).all(axis=1)
    unrelated = has_sentences & is_varied & (length_correlations[:, 0] < 0.2) & (size >= 80)
    return (
        unrelated
        | _is_shifted(length_correlations, size)
        | (enough_questions & _is_shifted(question_correlations, size))
    )


def _cross_correlate(values: np.ndarray) -> np.ndarray:
    """Maps values [window, pair, side] to the sides' correlation [window, lag], with lag 0 first."""
    spectra = np.fft.rfft(values, 2 * values.shape[1], axis=1)
    products = np.fft.irfft(spectra[..., 0] * spectra[..., 1].conj(), axis=1)
    return products / np.sqrt((values**2).sum(axis=1).prod(axis=1, keepdims=True) + 1e-12)


def _is_shifted(correlations: np.ndarray, size: int) -> np.ndarray:
    """Whether a nonzero lag correlates well, and significantly better than lag 0 by Fisher's z-test."""
    unshifted, shifted = correlations[:, 0].clip(0, 0.99), correlations[:, 1:].max(axis=1).clip(0, 0.99)
    return (shifted > 0.5) & ((np.arctanh(shifted) - np.arctanh(unshifted)) * np.sqrt(size - 3) > 5)
