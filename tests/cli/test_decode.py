import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from nmt_jax import Translator
from tests.toys import ROOT, WORDS


def test_decode_writes_one_line_for_each_input_line(command, trained_run, tmp_path):
    (tmp_path / "in.txt").write_bytes("\ufeffcat dog hen owl pig\r\n\nant bee fox".encode())
    assert (
        command("decode", "--model", trained_run, "--input", tmp_path / "in.txt", "--output", tmp_path / "out")[0] == 0
    )
    assert (tmp_path / "out").read_bytes() == b"pig owl hen dog cat\r\n\nfox bee ant\n"


def test_a_failure_leaves_the_old_output_and_the_input_is_never_replaced(command, trained_run, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes(b"cat dog\nb\xe9e\n")
    output.write_text("old")
    status, _, err = command("decode", "--model", trained_run, "--input", source, "--output", output)
    assert status == 1 and "line 2" in err and "--encoding" in err
    assert output.read_text() == "old" and sorted(tmp_path.iterdir()) == [source, output]
    assert "is the input" in command("decode", "--model", trained_run, "--input", output, "--output", output)[2]


@pytest.mark.parametrize("name", ["terms.txt", "link.txt"])
def test_output_may_not_be_the_glossary(command, tmp_path, name):
    glossary = tmp_path / "terms.txt"
    glossary.write_text("chat\tcat\n")
    (tmp_path / "link.txt").symlink_to(glossary)
    status, _, err = command("decode", "--sentence", "a", "--glossary", glossary, "--output", tmp_path / name)
    assert status == 1 and "is the glossary" in err and glossary.read_text() == "chat\tcat\n"


def test_output_may_not_be_a_file_of_the_model(command, trained_run, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    status, _, err = command("decode", "--model", run, "--sentence", "a", "--output", run / "source.spm")
    assert status == 1 and "file of the model" in err


def test_encoding_applies_to_the_input_and_not_to_the_glossary(command, trained_run, tmp_path):
    (tmp_path / "in.txt").write_text("ant café dog\n", "cp1252")
    (tmp_path / "terms.csv").write_text("source,target\ncafé,façade\n", "utf-8")
    flags = "--input", tmp_path / "in.txt", "--encoding", "cp1252", "--glossary", tmp_path / "terms.csv"
    assert "façade" in command("decode", "--model", trained_run, *flags)[1]


def test_failed_checks_are_reported_in_json_and_counted_on_stderr(command, trained_run):
    status, out, err = command("decode", "--model", trained_run, "--jsonl", "--sentence", "cat" + "bo" * 300)
    assert status == 0 and json.loads(out)["failed_checks"] == ["omission"]
    assert "1 of 1 translations failed verification (omission: 1)" in err


def test_a_piped_line_is_answered_at_once_and_a_closed_pipe_is_quiet(script, trained_run):
    process = script("decode.py", "--model", trained_run)
    print("cat dog hen", file=process.stdin, flush=True)
    assert process.stdout.readline() == "hen dog cat\n"
    process.stdout.close()
    print("cat dog hen", file=process.stdin, flush=True)
    assert (process.wait(), process.stderr.read()) == (0, "")


def test_inference_imports_no_training_code(trained_run):
    program = (
        "import sys; sys.modules['nmt_jax.training'] = None; from nmt_jax.cli import main; import nmt_jax.evaluation;"
        f"main(['decode', '--model', {str(trained_run)!r}, '--sentence', 'cat dog hen'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT) == "hen dog cat\n"


def test_evaluate_and_score_agree_and_keep_every_pair(command, trained_run, tmp_path):
    (tmp_path / "a.src").write_text("cat dog hen owl\nant bee fox\n\ncat dog hen owl\n")
    (tmp_path / "a.tgt").write_text("owl hen dog cat\nant ant\nyak\nowl hen dog cat\n")
    flags = ["--model", trained_run, "--test", tmp_path / "a.src", tmp_path / "a.tgt"]
    correct, wrong, empty, repeated = map(float, command("score", *flags)[1].split())
    assert wrong < -5 < correct == pytest.approx(repeated, abs=1e-3)
    result = json.loads(command("evaluate", *flags, "--json")[1])
    assert result["loss"] == pytest.approx(-(correct + wrong + empty + repeated) / 15, abs=1e-4)
    assert 10 / 15 <= result["accuracy"] < 1 and 0 < result["bleu"] < 100 and 0 < result["chrf"] < 100


def test_an_export_translates_the_same_and_omits_corpus_paths(command, trained_run, tmp_path):
    assert command("export", "--model", trained_run, "--output", tmp_path / "model")[0] == 0
    assert command("decode", "--model", tmp_path / "model", "--sentence", "cat dog hen")[1] == "hen dog cat\n"
    assert "words.src" not in (tmp_path / "model/config.json").read_text()
    assert "already exists" in command("export", "--model", trained_run, "--output", tmp_path / "model")[2]


def test_a_directory_with_no_model_or_a_newer_format_is_refused(command, trained_run, tmp_path):
    assert "holds no model" in command("decode", "--model", tmp_path, "--sentence", "a")[2]
    description = shutil.copytree(trained_run, tmp_path / "run") / "config.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": 99}))
    assert "Upgrade nmt-jax" in command("decode", "--model", tmp_path / "run", "--sentence", "a")[2]


def test_threads_share_a_translator(trained_run):
    translator, lines = Translator.load(trained_run), [" ".join(WORDS[i : i + 4]) for i in range(9)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(translator.translate, lines)) == translator.translate(lines)
