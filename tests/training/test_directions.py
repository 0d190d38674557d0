import json
import random

import pytest

from nmt_jax import Translator, UserError, load_model, train
from nmt_jax.storage.export import export_native
from nmt_jax.storage.token_store import read_batches, read_tokens, read_validation_pairs
from nmt_jax.training.run_setup import open_run
from tests.toys import REVERSE_TASK, WORDS, read_directory

SUFFIXES = {"de": "en", "en": "", "fr": "eau"}


def make_rows(count, languages, seed=0):
    generator = random.Random(seed)
    sentences = dict.fromkeys(tuple(generator.sample(WORDS, 4)) for _ in range(count))
    return [[" ".join(word + SUFFIXES[language] for word in words) for language in languages] for words in sentences]


def write_table(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture
def settings(tmp_path):
    """Two tables without a header. The English sentences of the small one are also in the large one."""
    small = write_table(tmp_path / "de-en.tsv", make_rows(200, ["de", "en"]))
    large = write_table(tmp_path / "en-fr.tsv", make_rows(800, ["en", "fr"]))
    return REVERSE_TASK | {"data.train": [[small], [large]], "data.directions": ["all"], "training.steps": 2}


def read_training_pairs(run):
    """Returns the language token, the source and the target of each pair."""
    tokens = run.tokenizer.source.get_token_strings()
    sources, targets = (
        [side.tokens[start : start + length] for start, length in zip(side.starts, side.lengths, strict=True)]
        for side in read_tokens(run.directory.path)
    )
    texts = run.tokenizer.source.decode(sources), run.tokenizer.target.decode(targets)
    return list(zip((tokens[ids[0]] for ids in sources), *texts, strict=True))


def test_all_directions_are_tagged_and_exclude_every_held_out_sentence(settings, tmp_path):
    with open_run(tmp_path / "run", settings) as run:
        pairs = read_training_pairs(run)
    assert run.config.data.directions == ("de:en", "en:de", "en:fr", "fr:en")
    assert {(token, target.split()[0][3:]) for token, _, target in pairs} == {
        (f">>{language}<<", suffix) for language, suffix in SUFFIXES.items()
    }
    valid_sets = [read_validation_pairs(tmp_path / "run", direction=name) for name in run.config.data.directions]
    assert all(valid_sets) and valid_sets[0] == [pair[::-1] for pair in valid_sets[1]]
    held_out = {sentence for valid_pairs in valid_sets for pair in valid_pairs for sentence in pair}
    assert held_out.isdisjoint(sentence for _, *pair in pairs for sentence in pair)


def test_temperature_sets_the_weight_of_a_small_direction(settings, tmp_path):
    with open_run(tmp_path / "run", settings | {"data.directions": ["German:en,fr:en"], "data.temperature": 3}) as run:
        batches = read_batches(tmp_path / "run", run.config)
    (small,) = batches.mixed
    assert small.weight == pytest.approx(((len(batches.targets) - small.first) / small.first) ** (1 / 3))
    assert 0.5 < small.weight < 0.7


def test_multilingual_table_gives_every_direction_one_validation_set_and_excludes_tests(settings, tmp_path):
    rows = make_rows(400, list(SUFFIXES))
    table = write_table(tmp_path / "table.tsv", [["German", "English", "French"], *rows])
    test = write_table(tmp_path / "test.tsv", [["fr", "en"], rows[0][:0:-1]])
    with open_run(tmp_path / "run", settings | {"data.train": [table], "data.test": [test]}) as run:
        pairs = read_training_pairs(run)
    assert len(run.config.data.directions) == 6
    assert run.test_sets == {"en:fr": [tuple(rows[0][1:])], "fr:en": [tuple(rows[0][:0:-1])]}
    assert len(pairs) == 6 * (len(rows) - 1 - len(read_validation_pairs(tmp_path / "run", direction="de:fr")))


def test_directory_is_read_in_the_directions_of_its_file_names(settings, tmp_path):
    with open_run(
        tmp_path / "run", settings | {"data.train": [str(tmp_path)], "data.directions": ["fr:en", "en:de"]}
    ) as run:
        suffixes = {(source.split()[0][3:], target.split()[0][3:]) for _, source, target in read_training_pairs(run)}
    assert suffixes == {("eau", ""), ("", "en")}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.directions": ["de:en", "de:fr"]}, "no pairs for de:fr in .*\n.*de:en, en:de, en:fr, fr:en"),
        ({"data.directions": ["de-en"]}, "such as de:en, got 'de-en'"),
        ({"data.directions": ["en:en"]}, "two languages"),
        ({"data.monolingual": ["text.en"]}, "neither --mix nor --monolingual"),
        ({"training.tokenizer": "bundled", "tokenizer.size": None}, "needs language tokens"),
    ],
)
def test_bad_directions_are_refused(settings, tmp_path, changes, message):
    settings = {name: value for name, value in (settings | changes).items() if value is not None}
    with pytest.raises(UserError, match=message):
        train(settings, tmp_path / "run")


def test_corpus_without_languages_is_refused_unless_flags_name_them(settings, tmp_path):
    settings |= {"data.train": [write_table(tmp_path / "pairs.tsv", make_rows(100, ["de", "en"]))]}
    with pytest.raises(UserError, match="the languages are unknown"):
        train(settings, tmp_path / "run")
    with open_run(tmp_path / "run", settings | {"data.source_lang": "de", "data.target_lang": "en"}) as run:
        assert run.config.tokenizer.directions == ("de:en", "en:de")


def test_run_validates_each_direction_resumes_and_exports_its_directions(settings, tmp_path, fake_computation):
    run, export = tmp_path / "run", tmp_path / "export"
    assert {"valid_bleu_de:en", "valid_bleu_en:fr"} <= train(settings, run).progress.best().keys()
    files = read_directory(run)
    train(settings, run)
    assert read_directory(run) == files
    with pytest.raises(UserError, match=r"other data: .* --directions de:en en:de"):
        train(settings | {"data.directions": ["de:en"]}, run)

    export.mkdir()
    export_native(load_model(run), export)
    assert str(tmp_path) not in json.dumps(json.loads((export / "config.json").read_text()))
    translator = Translator.load(export, "float32")
    with pytest.raises(UserError, match="--target-lang one of: de, en, fr"):
        translator.translate("ant bee")
    german, english = translator.into("German"), translator.into("en")
    assert (german.source_lang, german.target_lang, english.source_lang) == ("en", "de", None)
    with pytest.raises(UserError, match=r"from de into fr.\nIts directions are de:en, en:de, en:fr, fr:en"):
        translator.into("fr", "de")
    vocabulary = german.tokenizer.source
    (ids,) = german.tokenizer.encode_sources([">>fr<< ant"])
    assert [token_id for token_id in ids if token_id in vocabulary.language_ids.values()] == [
        vocabulary.language_ids["de"]
    ]
    assert set(vocabulary.language_ids.values()) <= set(vocabulary.unwritable_ids)
