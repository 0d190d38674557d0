import itertools
import random

import pytest
import sacrebleu

from nmt_jax.evaluation.metrics import SentenceStatistics, choose_bleu_tokenizer, make_bleu_metric

WORDS = ["cat", "dog", "hen", "owl", "pig", "ant", "bee", "fox"]
REFERENCES = [" ".join(random.Random(seed).choices(WORDS, k=5 + seed % 7)) for seed in range(61)]


def corrupt_references(fraction, seed):
    rng = random.Random(seed)
    return [" ".join("yak" if rng.random() < fraction else word for word in line.split()) for line in REFERENCES]


def extract_bleu(translations, references=REFERENCES):
    return SentenceStatistics.extract(make_bleu_metric("13a"), translations, references)


@pytest.mark.parametrize("metric", [sacrebleu.BLEU, sacrebleu.CHRF])
def test_scores_and_intervals_equal_sacrebleu(metric):
    translations = corrupt_references(0.2, 0)
    statistics = SentenceStatistics.extract(metric(), translations, REFERENCES)
    expected = metric().corpus_score(translations, [REFERENCES], n_bootstrap=1000)
    low, high = statistics.interval()
    assert low < statistics.compute_score() == expected.score < high
    assert f"± {(high - low) / 2:.3f}" in expected.format(width=3)
    assert statistics.compute_score(slice(9)) == metric().corpus_score(translations[:9], [REFERENCES[:9]]).score


def test_p_value_is_small_only_for_a_real_difference():
    statistics = extract_bleu(corrupt_references(0.2, 0))
    assert statistics.p_value(statistics) == 1
    assert statistics.p_value(extract_bleu(corrupt_references(0.2, 1))) > 0.05
    assert statistics.p_value(extract_bleu(corrupt_references(0.4, 1))) < 0.001


def test_p_value_matches_the_exact_permutation_test():
    first, second, references = corrupt_references(0.1, 0)[:6], corrupt_references(0.3, 1)[:6], REFERENCES[:6]

    def compute_difference(swaps):
        systems = zip(
            *((b, a) if swap else (a, b) for a, b, swap in zip(first, second, swaps, strict=True)), strict=True
        )
        first_score, second_score = (sacrebleu.corpus_bleu(system, [references]).score for system in systems)
        return abs(first_score - second_score)

    differences = [compute_difference(swaps) for swaps in itertools.product([False, True], repeat=6)]
    exact = sum(other >= differences[0] for other in differences) / len(differences)
    assert extract_bleu(first, references).p_value(extract_bleu(second, references)) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    ("language", "reference", "tokenizer"),
    [
        ("zh", "我今天很渴。", "zh"),
        ("zh-Hant", "我今天很渴。", "zh"),
        ("ja", "喉が渇いた。", "char"),
        ("th", "ฉันหิวน้ำ", "char"),
        ("ko", "목이 말라요.", "13a"),
    ],
)
def test_choose_bleu_tokenizer_uses_the_language_or_else_the_script(language, reference, tokenizer):
    assert (
        choose_bleu_tokenizer(language, ["OK"])
        == choose_bleu_tokenizer(None, [reference, reference, "OK"])
        == tokenizer
    )
