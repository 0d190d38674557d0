import subprocess
import sys

import pytest

from nmt_jax.cli import COMMANDS
from tests.toys import ROOT, format_set_flags, read_directory, read_metrics


def assert_refused(result, *phrases):
    status, stdout, stderr = result
    assert status == 1 and not stdout
    assert all(phrase in "\n".join(stderr.splitlines()[-2:]) for phrase in phrases), stderr


@pytest.mark.slow
def test_train_prints_progress_scores_and_the_decode_command(command, reverse_task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test.tsv").write_text("cat dog\tdog cat\nhen owl\towl hen\n")
    flags = ["train", "--steps", 12, "--test", "test.tsv", *format_set_flags(reverse_task)]
    status, stdout, stderr = command(*flags)
    assert status == 0
    assert "Best validation" in stdout and "Test: loss" in stdout and "decode --model runs/words --sentence" in stdout
    assert "tokens/s" in stderr and "prediction:" in stderr and "Derived:" in stderr
    assert [row["step"] for row in read_metrics(tmp_path / "runs/words")] == [5, 10, 12]
    status, _, stderr = command(*flags)
    assert status == 0 and "already finished" in stderr


@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        ("--train absent.fr two.en", ["absent.fr"]),
        ("--train empty.fr two.en", ["empty.fr", "empty"]),
        ("--train three.fr two.en", ["3", "2"]),
        ("--train two.fr two.en --set model.haeds=2", ["model.heads"]),
        ("--train two.fr two.en --set model.width=100 --set model.heads=8", ["does not divide"]),
        ("--train two.fr two.en --set model.heads=7", ["does not divide"]),
        ("--train two.fr two.en --set data.source_length=2", ["Every pair", "data.source_length"]),
        ("--train two.fr two.en --steps 0", ["training.steps"]),
        ("--train two.fr two.en --init nowhere", ["nowhere"]),
        ("--train two.fr two.en --tokenizer nowhere", ["nowhere"]),
        ("--train two.fr two.en --train absent.tsv", ["absent.tsv"]),
        ("--config bass", ["bass", "base"]),
    ],
)
def test_train_explains_bad_input_and_leaves_no_files(command, flags, phrases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"empty.fr": "", "two.fr": "un chat\nun chien\n", "three.fr": "a\nb\nc\n", "two.en": "a cat\na dog\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = read_directory(tmp_path)
    assert_refused(command("train", *flags.split()), *phrases)
    assert read_directory(tmp_path) == before


def test_train_does_not_overwrite_foreign_files_in_the_workdir(command, reverse_task, tmp_path):
    (tmp_path / "source.spm").write_text("mine")
    assert_refused(command("train", "--workdir", tmp_path, *format_set_flags(reverse_task)), "source.spm")
    assert (tmp_path / "source.spm").read_text() == "mine"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_does_not_import_jax(name):
    program = f"import sys; sys.modules['jax'] = None; from nmt_jax.cli import main; main(['{name}', '--help'])"
    assert "usage:" in subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT)
