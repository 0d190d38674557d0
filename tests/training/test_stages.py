import random

import pytest

from nmt_jax import Translator, UserError, train
from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.token_store import read_tokens, read_validation_pairs
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.training import stages
from tests.toys import REVERSE_TASK, WORDS

FRENCH = {word: f"l'{word[::-1]}eau" for word in WORDS}


def translate_to_french(text):
    return " ".join(FRENCH[word] for word in text.split())


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


@pytest.fixture
def english():
    generator = random.Random(0)
    return list(dict.fromkeys(" ".join(generator.sample(WORDS, 3)) for _ in range(900)))


@pytest.fixture
def settings(tmp_path, english, fake_computation, monkeypatch):
    monkeypatch.setattr(stages, "_SENTENCES_PER_CHUNK", 100)
    files = (
        write_lines(tmp_path / "train.fr", map(translate_to_french, english[:200])),
        write_lines(tmp_path / "train.en", english[:200]),
    )
    return REVERSE_TASK | {
        "data.train": files,
        "training.steps": 10,
        "data.source_length": 32,
        "data.target_length": 32,
    }


def patch_translate(monkeypatch, translate_text, interrupted_call=None):
    """Returns the list that collects the texts of each completed call."""
    calls = []

    def translate(_, texts, **options):
        if len(calls) == interrupted_call:
            raise KeyboardInterrupt
        calls.append(texts)
        return list(map(translate_text, texts))

    monkeypatch.setattr(Translator, "translate", translate)
    return calls


def read_training_pairs(run):
    """Returns whether each pair is tagged, its source and its target."""
    vocabulary = Tokenizer.load(run, read_config_file(run)[0].tokenizer).source
    sources, targets = (
        [side.tokens[start : start + length] for start, length in zip(side.starts, side.lengths, strict=True)]
        for side in read_tokens(run)
    )
    tags = (ids[0] == vocabulary.bos_id for ids in sources)
    return list(zip(tags, vocabulary.decode(sources), vocabulary.decode(targets), strict=True))


def test_back_translation_resumes_its_stages_within_one_budget(settings, english, tmp_path, monkeypatch):
    run = tmp_path / "run"
    settings |= {"data.monolingual": [write_lines(tmp_path / "text.txt", [*english, "", english[0]])]}
    first_calls = patch_translate(monkeypatch, translate_to_french, interrupted_call=2)
    with pytest.raises(KeyboardInterrupt):
        train(settings, run)
    reverse_metrics = (run / "stages/reverse/metrics.jsonl").stat().st_mtime_ns
    second_calls = patch_translate(monkeypatch, translate_to_french)
    progress = train(settings, run).progress

    assert (progress.stage_steps, progress.step) == (3, 7)
    assert (run / "stages/reverse/metrics.jsonl").stat().st_mtime_ns == reverse_metrics
    valid_pairs = read_validation_pairs(run)
    assert read_validation_pairs(run / "stages/reverse") == [pair[::-1] for pair in valid_pairs]
    expected = [text for text in english if text not in dict(valid_pairs).values()]
    assert [text for texts in first_calls + second_calls for text in texts] == expected
    pairs = read_training_pairs(run)
    assert [pair[1:] for pair in pairs if pair[0]] == [(translate_to_french(text), text) for text in expected]
    assert len(pairs) - len(expected) == 200 - len(valid_pairs)
    assert train(settings | {"training.steps": 12}, run).progress.step == 9
    with pytest.raises(UserError, match="other data"):
        train(settings | {"data.monolingual": [settings["data.train"][1]]}, run)


@pytest.mark.parametrize(
    ("name", "translate_text", "message"),
    [
        ("text.txt", translate_to_french, "looks like the source language"),
        ("text.txt", lambda _: " ", "is empty"),
        ("text.csv", str, "is not plain text"),
    ],
)
def test_bad_monolingual_text_is_refused_before_any_work(settings, english, tmp_path, name, translate_text, message):
    settings |= {"data.monolingual": [write_lines(tmp_path / name, map(translate_text, english))]}
    with pytest.raises(UserError, match=message):
        train(settings, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def translate_to_english(text):
    english = {french: word for word, french in FRENCH.items()}
    return " ".join(english[word] for word in text.split()) + "!"


def test_student_trains_on_teacher_output_and_validates_on_references(settings, tmp_path, monkeypatch):
    patch_translate(monkeypatch, translate_to_english)
    train(settings | {"training.teacher": "bundled"}, tmp_path / "run")
    assert all(target == translate_to_english(source) for _, source, target in read_training_pairs(tmp_path / "run"))
    assert all(translate_to_french(target) == source for source, target in read_validation_pairs(tmp_path / "run"))
    with pytest.raises(UserError, match="a run with --teacher bundled"):
        train(settings | {"training.teacher": str(tmp_path / "run")}, tmp_path / "run")


def test_pairs_keep_their_references_after_the_deadline(settings, tmp_path, monkeypatch):
    patch_translate(monkeypatch, translate_to_english)
    train(settings | {"training.teacher": "bundled", "training.minutes": 0.001}, tmp_path / "run")
    is_distilled = [target.endswith("!") for _, _, target in read_training_pairs(tmp_path / "run")]
    assert is_distilled == [True] * 100 + [False] * 90


def test_teacher_for_other_languages_is_refused(settings, tmp_path, monkeypatch):
    settings |= {"training.teacher": "bundled"}
    with pytest.raises(UserError, match="cannot translate the corpus, which is en to fr"):
        train(settings | {"data.train": settings["data.train"][::-1]}, tmp_path / "run")
    patch_translate(monkeypatch, str)
    with pytest.raises(UserError, match="seems to be for other languages"):
        train(settings, tmp_path / "run")
