import random

import numpy as np
import pytest

from nmt_jax.data.cleaning import FilterReason, clean_pairs
from nmt_jax.data.pair_features import compute_features
from nmt_jax.data.readers import open_corpus


def run_cleaning(pairs, evaluation_pairs=()):
    return clean_pairs(compute_features(pairs), compute_features(evaluation_pairs))


def generate_pairs(count):
    """Sentences of numbered words, translated word for word."""
    rng = random.Random(0)
    sentences = [rng.choices(range(1000), k=rng.randint(3, 14)) for _ in range(count)]
    return [(" ".join(f"mot{n}" for n in words), " ".join(f"w{n}" for n in words)) for words in sentences]


def shift_targets(pairs, offset, start=0):
    sources, targets = zip(*pairs, strict=True)
    targets = targets[:start] + targets[start + offset :] + targets[start : start + offset]
    return list(zip(sources, targets, strict=True))


def test_clean_pairs_assigns_each_filter_reason():
    expected = [
        (("Il a été là.", "He was there."), FilterReason.KEPT),
        (("Il a e\u0301te\u0301 là.", "He was there."), FilterReason.DUPLICATE),
        (("Il a été là.", "He has been there."), FilterReason.KEPT),
        (("", "Alone."), FilterReason.EMPTY),
        (("mot " * 2000, "word " * 2000), FilterReason.OVERLONG),
        (
            ("Oui.", "This goes on for a good deal longer than any translation of one word ever could."),
            FilterReason.LENGTH_MISMATCH,
        ),
        (("ONU", "United Nations Organization"), FilterReason.KEPT),
        (("ou est le CAFE", "Where's the coffee?"), FilterReason.OVERLAPPING),
        (("Le bar est où ?", "where is the cafe"), FilterReason.OVERLAPPING),
    ]
    cleaning = run_cleaning([pair for pair, _ in expected], [("Où est le café ?", "Where is the café?")])
    assert cleaning.reasons.tolist() == [reason for _, reason in expected]


def test_length_filter_accounts_for_ideographs():
    english = "The committee will publish its recommendations on international environmental cooperation tomorrow."
    pairs = [("委员会明天将公布关于国际环境合作的建议。", english), ("好。", english), ("你好。", "Hello.")]
    assert run_cleaning(pairs).reasons.tolist() == [FilterReason.KEPT, FilterReason.LENGTH_MISMATCH, FilterReason.KEPT]


def test_overlap_filter_distinguishes_vowel_signs():
    assert run_cleaning([("काम", "work")], [("कम", "less")]).reasons.tolist() == [FilterReason.KEPT]


def test_dropping_most_distinct_pairs_is_an_error_but_duplicates_are_not():
    pairs = generate_pairs(10)
    assert run_cleaning(pairs * 50).error is None
    assert "6 of 10 distinct pairs, mainly pairs that overlap" in run_cleaning(pairs, pairs[:6]).error


@pytest.mark.parametrize(("count", "offset", "start"), [(40, 1, 0), (1000, 1, 0), (1000, 300, 0), (4000, 2, 3000)])
def test_shifted_targets_are_an_error(count, offset, start):
    pairs = generate_pairs(count)
    assert run_cleaning(pairs).error is None
    error = run_cleaning(shift_targets(pairs, offset, start)).error
    assert "misaligned" in error
    assert f"from {start + 1:,} on" in error


def test_one_misaligned_window_is_a_warning():
    cleaning = run_cleaning(shift_targets(generate_pairs(3000), 1, start=2800))
    assert cleaning.error is None
    assert "misaligned in 7%" in cleaning.warning


def test_alignment_check_accepts_terms_of_unrelated_length():
    rng = random.Random(0)
    terms = [tuple("".join(rng.choices("abcdef", k=rng.randint(2, 18))) for _ in "st") for _ in range(1000)]
    for count in (12, 30, 100, 1000):
        cleaning = run_cleaning(terms[:count])
        assert (cleaning.error, cleaning.warning) == (None, None)


@pytest.mark.parametrize(
    "names",
    [
        ["data.zip/data/eng-fra.txt"],
        ["formats/anki-with-credit-column.en-zh.txt.gz"],
        ["formats/python-tutorial-controlflow.fr.po"],
        ["formats/tico19-terms.en-fr.csv"],
        ["formats/tico19.en-fr.tmx"],
        ["multi30k/raw/train.de", "multi30k/raw/train.en"],
        ["ntrex/news.zh", "ntrex/news.fr"],
        ["python-docs-en-zh/en-zh.tsv.gz"],
        ["tatoeba-zh-en/train.zh", "tatoeba-zh-en/train.en"],
        ["tutorial-fr-en/train.fr", "tutorial-fr-en/train.en"],
    ],
    ids=lambda names: names[0],
)
def test_alignment_check_accepts_real_corpora_unless_shifted(data_directory, names):
    pairs = list(open_corpus([str(data_directory / name) for name in names]).read())[-20_000:]
    cleaning = run_cleaning(pairs)
    assert cleaning.error is None
    assert np.isin(cleaning.reasons, [FilterReason.OVERLONG, FilterReason.LENGTH_MISMATCH]).mean() < 0.01
    assert "misaligned" in run_cleaning(shift_targets(pairs, 1)).error
