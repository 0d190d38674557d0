import lxml.html
import pytest

from nmt_jax import UserError
from nmt_jax.evaluation import compare_systems
from nmt_jax.evaluation.report import render_report

PAIRS = [(f"source {index}", f"this is reference number {index} of the test set") for index in range(20)]
REFERENCES = [reference for _, reference in PAIRS]
TRUNCATED = [reference.removesuffix(" of the test set") for reference in REFERENCES]


@pytest.fixture(scope="module")
def comparison():
    return compare_systems({"first": TRUNCATED, "<b>better": REFERENCES, "same": TRUNCATED}, PAIRS)


def test_compare_systems_tests_each_system_against_the_first(comparison):
    first, better, same = comparison.to_dict()["models"]
    assert better["bleu_significant"] and better["bleu_difference"] == pytest.approx(100 - first["bleu"])
    assert (same["chrf_difference"], same["chrf_p_value"], same["chrf_significant"]) == (0, 1, False)
    table = str(comparison).splitlines()[1:4]
    assert [line.split()[0] for line in table] == ["first", "<b>better", "same"]
    assert [line.count("*") for line in table] == [0, 2, 0]


def test_render_report_covers_every_system_and_escapes_names(comparison):
    page = lxml.html.fromstring(render_report("<i>title", comparison))
    assert not page.xpath("//b | //i")
    assert page.xpath("(//table)[1]/tr/th[@scope='row']/text()") == ["first", "<b>better", "same"]
    assert page.xpath("//h3[starts-with(., '<b>')]/text()") == ["<b>better has the higher chrF on 20"]


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ({}, "systems is empty"),
        ({"other": "other.txt"}, "other must be a Translator or a list"),
        ({"other": [*REFERENCES, "extra"]}, "other has 21 lines, but the test set has 20 pairs"),
    ],
)
def test_compare_systems_rejects_invalid_systems(systems, message):
    with pytest.raises(UserError, match=message):
        compare_systems(systems, PAIRS)
