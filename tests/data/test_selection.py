import logging
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.data.corpus import Corpus
from nmt_jax.data.selection import select_pairs
from nmt_jax.errors import UserError


def make_numbered_pairs(count):
    return [(f"Phrase {number}.", f"Sentence {number}.") for number in range(count)]


def run_selection(train, valid=None, test=None, **options):
    """Returns the training pairs and the validation pairs. Each corpus can be read only once."""
    corpora = [pairs and Corpus("pairs", "fr", "en", [iter(pairs)].pop) for pairs in (train, valid, test)]
    options = {"hold_out": True, "clean": True, "force": False, "seed": 0} | options
    with tempfile.TemporaryDirectory() as scratch:
        selection = select_pairs(*corpora, scratch=Path(scratch), **options)
        kept, second_read = ([pair for chunk in selection.train() for pair in chunk] for _ in range(2))
    assert kept == second_read
    assert len(kept) == selection.count
    return kept, selection.valid


@pytest.mark.parametrize(("count", "held_out"), [(200, 10), (45_000, 1000)])
def test_hold_out_partitions_the_corpus_in_order(count, held_out):
    pairs = make_numbered_pairs(count)
    train, valid = run_selection(pairs)
    assert len(valid_pairs := set(valid)) == held_out
    assert train == [pair for pair in pairs if pair not in valid_pairs]


def test_hold_out_depends_only_on_the_seed():
    assert (
        run_selection(make_numbered_pairs(200))
        == run_selection(make_numbered_pairs(200))
        != run_selection(make_numbered_pairs(200), seed=1)
    )


sentences = st.builds(
    str.format, st.sampled_from(["été {}", "ETE {} !", "Été, {}.", "hiver {}"]), st.integers(min_value=0, max_value=150)
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(sentences, sentences), min_size=40, max_size=120), st.booleans())
def test_validation_shares_no_sentence_with_training(pairs, clean):
    def get_match_key(sentence):
        return sentence.startswith("hiver"), "".join(filter(str.isdigit, sentence))

    train, valid = run_selection(pairs, clean=clean, force=True)
    for side in (0, 1):
        assert not {get_match_key(pair[side]) for pair in train} & {get_match_key(pair[side]) for pair in valid}
    assert len(train) >= 0.9 * len(run_selection(pairs, clean=clean, force=True, hold_out=False)[0])


def test_hold_out_works_when_every_source_has_two_translations():
    train, valid = run_selection(
        [(source, target + end) for source, target in make_numbered_pairs(100) for end in ("", " Yes.")]
    )
    assert len(valid) == 10
    assert not {source for source, _ in train} & {source for source, _ in valid}


@pytest.mark.parametrize(
    "pairs", [make_numbered_pairs(5), [(source, "Yes.") for source, _ in make_numbered_pairs(100)]]
)
def test_hold_out_logs_when_too_few_sentences_are_distinct(pairs, caplog):
    caplog.set_level(logging.INFO)
    assert run_selection(pairs) == (pairs, [])
    assert "too few distinct sentences" in caplog.text


def test_select_pairs_excludes_validation_and_test_pairs(caplog):
    caplog.set_level(logging.INFO)
    pairs = make_numbered_pairs(50)
    assert run_selection(pairs, [*pairs[:2], ("", "")], pairs[2:5]) == (pairs[5:], pairs[:2])
    assert "dropped 5 that overlap validation or test\n    pair 1: 'Phrase 0.' -> 'Sentence 0.'" in caplog.text


def test_select_pairs_without_cleaning_drops_only_empty_sides():
    pairs = [*make_numbered_pairs(30) * 2, ("Oui.", "word " * 2000 + "end")]
    assert run_selection([*pairs, (" ", "Alone.")], pairs, clean=False) == (pairs, pairs)
    assert run_selection(pairs, clean=False, hold_out=False) == (pairs, [])


def test_select_pairs_replaces_line_breaks_with_spaces():
    assert run_selection([("Un\ndeux", "One\rtwo")])[0] == [("Un deux", "One two")]


def test_force_overrides_a_cleaning_error():
    pairs = make_numbered_pairs(10)
    with pytest.raises(UserError, match=r"data\.force"):
        run_selection(pairs, pairs[:8])
    assert run_selection(pairs, pairs[:8], force=True)[0] == pairs[8:]
    with pytest.raises(UserError, match="no pairs to train on"):
        run_selection(pairs, pairs, force=True)


def test_select_pairs_rejects_validation_set_without_pairs():
    with pytest.raises(UserError, match="no pair with text on both sides"):
        run_selection(make_numbered_pairs(10), [("Seul.", "")])
