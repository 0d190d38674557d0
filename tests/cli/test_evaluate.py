import json
import shutil
from pathlib import Path

import lxml.html
import pytest
import sacrebleu

from nmt_jax.storage.token_store import read_validation_pairs

MARKUP = "<script>alert(1)</script> <b>&amp;"


@pytest.fixture(scope="module")
def test_file(reverse_task, trained_run, tmp_path_factory):
    """Thirty unseen pairs, two training pairs, a training source in capitals, and a pair of markup."""
    unseen = read_validation_pairs(trained_run)[:30]
    pairs = zip(*(Path(name).read_text().splitlines() for name in reverse_task["data.train"]), strict=True)
    first, second, third, *_ = (pair for pair in pairs if pair not in read_validation_pairs(trained_run))
    path = tmp_path_factory.mktemp("test") / "test.tsv"
    rows = [*unseen, first, second, (third[0].upper() + "!", "none"), (MARKUP, "<i>none")]
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows))
    return path


def copy_run_with_setting(run, directory, setting, value):
    path = shutil.copytree(run, directory) / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"settings": config["settings"] | {setting: value}}))
    return directory


def test_evaluate_reports_metrics_and_training_overlap(command, trained_run, test_file):
    metrics = json.loads(command("evaluate", "--model", trained_run, "--test", test_file, "--json")[1])
    assert metrics["bleu_interval"][0] < metrics["bleu"] < metrics["bleu_interval"][1]
    assert "tok:13a" in metrics["bleu_signature"] and "nc:6" in metrics["chrf_signature"]
    assert metrics["tokens_per_second"] > metrics["sentences_per_second"] > 0
    assert [metrics["in_training"][key] for key in ("pairs", "sources", "targets")] == [3, 3, 2]
    _, text, _ = command("evaluate", "--model", trained_run, "--test", test_file, "--bleu-tokenizer", "char")
    assert f"{metrics['chrf']:.2f} ± " in text and "tok:char" in text and "3 of 34 test pairs" in text


def test_evaluate_finds_no_difference_between_a_run_and_its_export(command, trained_run, test_file, tmp_path):
    command("export", "--model", trained_run, "--output", tmp_path / "export")
    result = json.loads(
        command("evaluate", "--model", trained_run, tmp_path / "export", "--test", test_file, "--json")[1]
    )
    assert (result["bleu_difference"], result["bleu_p_value"], result["bleu_significant"]) == (0, 1, False)
    assert result["models"][1]["in_training"] is None


def test_evaluate_report_compares_two_models_and_escapes_markup(command, trained_run, test_file, tmp_path):
    worse = copy_run_with_setting(trained_run, tmp_path / "<i>worse", "tokenizer.source_normalizer", "no_spaces")
    report = tmp_path / "report.html"
    _, text, _ = command("evaluate", "--model", worse, "--model", trained_run, "--test", test_file, "--report", report)
    assert f"{trained_run} is better by" in text

    page = lxml.html.parse(report).getroot()
    assert not page.xpath("//script | //b | //i | //*[@src or @href]")
    assert MARKUP in page.text_content() and str(worse) in page.text_content()
    _, by_length = page.xpath("//table")
    assert sum(map(int, by_length.xpath("tr/td[1]/text()"))) == 34
    [heading] = page.xpath(f"//h3[starts-with(., '{trained_run} ')]")
    lower, higher = (int(note.removeprefix("chrF ")) for note in heading.getnext().xpath("dd[@class]/text()")[1:])
    assert lower < higher
    worst = [int(example[-1].text.removeprefix("chrF ")) for example in page.xpath("//h2[last()]/following::dl")]
    assert worst == sorted(worst) and worst[0] < 20


def test_evaluate_rejects_invalid_arguments(command, trained_run, test_file, tmp_path):
    def get_error(*flags):
        status, _, message = command("evaluate", "--test", test_file, "--model", *flags)
        assert status == 1
        return message

    assert "is the test set" in get_error(trained_run, "--report", test_file)
    assert "existing directory" in get_error(trained_run, "--report", tmp_path / "missing/report.html")
    assert "is the test set" in get_error(trained_run, "--output", test_file)
    assert "expected 2, got 1" in get_error(trained_run, trained_run, "--output", tmp_path / "output.txt")
    assert "already given" in get_error(trained_run, "--output", tmp_path / "a", "--report", tmp_path / "a")
    assert "one direction" in get_error(
        *(copy_run_with_setting(trained_run, tmp_path / code, "data.target_lang", code) for code in ("de", "fr"))
    )
    plain = copy_run_with_setting(trained_run, tmp_path / "plain", "tokenizer.target_normalizer", "plain_words")
    assert "not comparable" in get_error(trained_run, plain)


def test_evaluate_output_scores_the_same_as_hypotheses(command, trained_run, test_file, tmp_path):
    output = tmp_path / "output.txt"
    command("evaluate", "--model", trained_run, "--test", test_file, "--output", output)
    _, text, _ = command("evaluate", "--model", trained_run, "--hypotheses", output, "--test", test_file, "--json")
    model, hypotheses = json.loads(text)["models"]
    assert (hypotheses["bleu"], hypotheses["chrf"], hypotheses["bleu_p_value"]) == (model["bleu"], model["chrf"], 1)
    assert hypotheses["loss"] is None and hypotheses["model"] == str(output)


def test_evaluate_scores_hypotheses_without_a_model(command, tmp_path):
    references, translations = ["Die Katze ist im Haus.", "Es regnet seit gestern."], ["Die Katze ist im Bad.", ""]
    test_file, hypotheses = tmp_path / "test.tsv", tmp_path / "other.de"
    test_file.write_text("".join(f"source {index}\t{reference}\n" for index, reference in enumerate(references)))
    hypotheses.write_text("\r\n".join([*translations, "", ""]), encoding="utf-8-sig")
    flags = ["evaluate", "--test", test_file, "--hypotheses", hypotheses]
    assert json.loads(command(*flags, "--json")[1])["bleu"] == sacrebleu.corpus_bleu(translations, [references]).score
    assert "is a --hypotheses file" in command(*flags, "--output", hypotheses)[2]
    hypotheses.write_text("one line\n")
    assert "has 1 lines, but the test set has 2 pairs" in command(*flags)[2]
