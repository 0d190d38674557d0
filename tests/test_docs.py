import re

import pytest

from tests.toys import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "nmt_jax/bundled/README.md", *sorted(ROOT.glob("docs/*.md"))]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_model_example_of_the_api_reference_lowers_the_loss():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text("utf-8"), re.DOTALL)
    variables = {}
    exec(code, variables)
    assert 0 < variables["loss_after"] < variables["loss_before"] < 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_name_existing_pages_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
