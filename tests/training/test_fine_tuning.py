import collections
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax import Translator, UserError, train
from nmt_jax.config.schema import OptimizerConfig
from nmt_jax.data.batches import IteratorState, MixedCorpus, sample_epoch
from nmt_jax.storage.export import export_native
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.saved_model import load_model
from nmt_jax.storage.token_store import read_batches
from nmt_jax.training.run_setup import open_run
from nmt_jax.training.step import TrainStep
from tests.marian_directories import ENGLISH, FRENCH, LANGUAGES, write_marian_directory
from tests.toys import write_reverse_task

STORED_RUN = Path(__file__).parents[1] / "formats/fixtures/version-1/run"


def write_pairs(path, pairs):
    path.write_text("".join(json.dumps({"source": source, "target": target}) + "\n" for source, target in pairs))
    return str(path)


@pytest.mark.slow
def test_init_starts_from_the_parameters_and_tokenizer_of_a_run(trained_run, tmp_path):
    settings = {"data.train": write_reverse_task(tmp_path, seed=1), "training.init": str(trained_run)}
    assert train(settings | {"training.steps": 3}, tmp_path / "run").progress.history[-1]["valid_accuracy"] > 0.9
    assert (tmp_path / "run/source.spm").read_bytes() == (trained_run / "source.spm").read_bytes()
    with pytest.raises(UserError, match=r"model\.width=48"):
        train(settings | {"model.width": 64}, tmp_path / "wider")


@pytest.mark.slow
def test_fine_tuning_without_improvement_keeps_the_initial_model(command, trained_run, tmp_path):
    corpus = write_reverse_task(tmp_path, seed=1)
    test = write_pairs(tmp_path / "test.jsonl", [("cat dog hen owl", "owl hen dog cat")])
    flags = ["--train", *corpus, "--test", test, "--steps", 3, "--set", "optimizer.rate=3"]
    status, stdout, stderr = command("train", "--init", trained_run, "--workdir", tmp_path / "run", *flags)
    assert status == 0 and "Validation of the initial model" in stderr and "No checkpoint beat" in stdout
    assert ["test", "BLEU", "100.0", "100.0"] in [line.split() for line in stdout.splitlines()]
    assert load_model(tmp_path / "run").fingerprint() == load_model(trained_run).fingerprint()
    assert load_model(tmp_path / "run/checkpoints/3").fingerprint() != load_model(trained_run).fingerprint()


@pytest.mark.slow
def test_multilingual_marian_model_learns_a_corpus_with_new_characters(command, tmp_path):
    model = write_marian_directory(
        tmp_path / "model", languages=LANGUAGES, noise=0.2, encoder_layers=1, decoder_layers=1
    )
    pairs = [("Noël ☃", "Łódź ☃"), *zip(FRENCH[:3], ENGLISH, strict=False)]
    corpus, run = write_pairs(tmp_path / "pairs.jsonl", pairs), tmp_path / "run"
    flags = ["train", "--init", model, "--train", corpus, "--valid", corpus, "--workdir", run, "--steps", 150]
    flags += [
        "--set=data.clean=false",
        "--set=optimizer.rate=0.02",
        "--set=optimizer.batch_rows=4",
        "--set=model.dropout=0",
    ]
    flags += ["--set=training.validate_every=999", "--set=data.source_length=24", "--set=data.target_length=24"]
    assert "--target-lang one of: cmn_Hans" in command(*flags)[2]
    status, stdout, _ = command(*flags, "--target-lang", "en")
    assert status == 0 and "before" in stdout and "The model is that of step 150" in stdout, stdout
    tuned = Translator.load(run, "float32")
    assert tuned.config.tokenizer.language_token == "eng"
    assert tuned.translate([source for source, _ in pairs], beam=1, raw=True) == [target for _, target in pairs]
    assert "already finished" in command(*flags, "--target-lang", "en")[2]


def test_vocabulary_extension_preserves_existing_ids_and_embeddings(tmp_path):
    corpus = write_pairs(tmp_path / "pairs.jsonl", [("cat 猫", "ç cat")])
    with open_run(tmp_path / "run", {"data.train": [corpus], "training.init": str(STORED_RUN)}) as run:
        initial, embedding = load_model(STORED_RUN), run.load_initial_params()["embedding"]
        assert run.tokenizer.target.get_token_strings() == [*initial.tokenizer.target.get_token_strings(), "ç", "猫"]
        assert run.tokenizer.encode_sources(["猫"])[0][-2] == len(embedding) - 1
        np.testing.assert_array_equal(embedding[:-2], initial.params["embedding"])


def test_resuming_identifies_the_initial_model_by_its_parameters(tmp_path):
    for name, model in ("first", STORED_RUN), ("second", "bundled"):
        (tmp_path / name / "model").mkdir(parents=True)
        export_native(load_model(model), tmp_path / name / "model")
    corpus = write_pairs(tmp_path / "pairs.jsonl", [("cat dog", "dog cat")])

    def get_initial_fingerprint(init):
        with open_run(tmp_path / "run", {"data.train": [corpus], "training.init": str(tmp_path / init)}) as run:
            return run.load_initial_model().fingerprint()

    expected = get_initial_fingerprint("first/model")
    with pytest.raises(UserError, match=r"started from .*first"):
        get_initial_fingerprint("second/model")
    shutil.move(tmp_path / "first/model", tmp_path / "moved")
    assert get_initial_fingerprint("moved") == get_initial_fingerprint("first/model") == expected


@given(st.lists(st.tuples(st.integers(0, 40), st.floats(0.1, 3)), max_size=3), st.integers(1, 30))
def test_sample_epoch_takes_the_main_corpus_once_and_the_others_by_weight(others, main):
    offsets = np.cumsum([main, *(count for count, _ in others)])
    mixed = [MixedCorpus(offset, weight) for offset, (_, weight) in zip(offsets, others, strict=False)]
    counts = collections.Counter(sample_epoch(np.arange(offsets[-1]), mixed, np.random.default_rng(0)).tolist())
    assert [counts[pair] for pair in range(main)] == [1] * main
    for offset, (count, weight) in zip(offsets, others, strict=False):
        repeats = [counts[pair] for pair in range(offset, offset + count)]
        assert not repeats or (sum(repeats) == round(weight * main) and max(repeats) - min(repeats) <= 1)


def test_mixed_corpus_is_resampled_each_epoch_and_excludes_validation_pairs(tmp_path):
    in_domain = [
        (f"mot {chr(97 + a)} {chr(97 + b)}", f"word {chr(97 + b)} {chr(97 + a)}") for a in range(9) for b in range(9)
    ]
    general = [(f"chat {source}", f"cat {target}") for source, target in in_domain]
    mix = write_pairs(tmp_path / "general.jsonl", general)
    valid = write_pairs(tmp_path / "valid.jsonl", general[:20])
    settings = {"data.train": [write_pairs(tmp_path / "in_domain.jsonl", in_domain[:60])], "data.valid": [valid]}
    settings |= {"data.mix": [[mix]], "data.mix_weights": [0.5], "optimizer.pack": False, "optimizer.batch_rows": 200}
    with open_run(tmp_path / "run", settings) as run:
        batches = read_batches(run.directory.path, run.config).iterate_from(IteratorState())
        epochs = [set(run.tokenizer.source.decode(next(batches).rows.source.tolist())) for _ in range(2)]
    assert epochs[0] != epochs[1]
    for sources in epochs:
        assert len(sources) == 90 and len(sources & {source for source, _ in general[20:]}) == 30
    with pytest.raises(UserError, match="other data"):
        train(settings | {"data.mix": [[valid]]}, tmp_path / "run")
    with pytest.raises(UserError, match="--mix-weight"):
        train(settings | {"data.mix_weights": [1, 2]}, tmp_path / "other")


@pytest.mark.slow
def test_shortlist_gives_the_exact_loss_and_approximates_the_gradient(trained_run):
    saved = load_model(trained_run)
    rows = next(read_batches(trained_run, saved.config).iterate_from(IteratorState())).rows.take(slice(2))
    rows = rows._replace(
        source=rows.source[::-1], source_segments=rows.source_segments[::-1]
    )  # mismatched, for a large gradient

    def compute_gradient(shortlist):
        model, mesh = build_model(saved.config.model, saved.tokenizer, "float32"), jax.make_mesh((1,), ("devices",))
        step = TrainStep(model, OptimizerConfig(shortlist=shortlist), mesh, 2)
        return jax.jit(jax.grad(step.compute_loss, has_aux=True))(saved.params, rows, np.zeros(2, np.uint32))

    (exact, exact_metrics), (approximate, metrics) = compute_gradient(None), compute_gradient(40)
    np.testing.assert_allclose(metrics, exact_metrics, rtol=1e-6)
    assert 0 < optax.tree.norm(optax.tree.sub(approximate, exact)) < 0.02 * optax.tree.norm(exact)
