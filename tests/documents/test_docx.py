import io
import re
import zipfile

import pytest

from nmt_jax.documents.formats import docx
from nmt_jax.errors import UserError
from tests.documents.translators import make_recorder

BOLD = "<w:rPr><w:b/></w:rPr>"
NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def make_run(text, properties=""):
    return f'<w:r>{properties}<w:t xml:space="preserve">{text}</w:t></w:r>'


def make_field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>' for name in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{make_run(result)}{end}"


def make_docx(paragraph):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("document", "footer1", "comments"):
            archive.writestr(f"word/{name}.xml", f"<w:document {NAMESPACE}><w:p>{paragraph}</w:p></w:document>")
    return content.getvalue()


def read_paragraphs(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return [re.search("<w:p>(.*)</w:p>", archive.read(name).decode())[1] for name in archive.namelist()]


@pytest.mark.parametrize(
    "template",
    [
        '<w:pPr><w:jc w:val="center"/></w:pPr>' + make_run("{0} {0} ") + make_run("{0}", BOLD),
        make_run("{0} ") + f'<w:hyperlink w:anchor="a">{make_run("{0}", BOLD)}</w:hyperlink>',
        make_run("{0}") + '<w:r><w:tab/></w:r><w:bookmarkStart w:id="1"/>' + make_run("{0}"),
        make_run("{0} ") + make_field("DATE", "mai") + make_run(" ") + make_field("HYPERLINK a", "{0}"),
        make_run("{0}") + "<w:del><w:r><w:delText>ancien</w:delText></w:r></w:del>",
        make_run("{0}") + f"<w:r><w:pict><w:txbxContent><w:p>{make_run('{0}')}</w:p></w:txbxContent></w:pict></w:r>",
    ],
    ids=["formatting", "hyperlink", "tab", "fields", "deletion", "text box"],
)
def test_docx_changes_only_text(translate_bytes, template):
    source, expected = template.format("mot"), template.format("MOT")
    assert read_paragraphs(translate_bytes("a.docx", make_docx(source))) == [expected, expected, source]
    assert read_paragraphs(translate_bytes("a.docx", make_docx(source), str)) == [source] * 3


def test_docx_runs_with_equal_formatting_are_merged(translate_bytes):
    requests = []
    paragraph = (
        make_run("Le gr") + "<w:proofErr/>" + make_run("and ", "<w:rPr><w:lang/></w:rPr>") + make_run("chat", BOLD)
    )
    translate_bytes("a.docx", make_docx(paragraph), make_recorder(requests))
    assert requests == ["Le grand <t1>chat</t1>"]
    result = translate_bytes("a.docx", make_docx(paragraph), lambda _: "<t1>Cat</t1> <&\x01>")
    assert read_paragraphs(result)[0] == make_run("Cat", BOLD) + make_run(" &lt;&amp; &gt;")


def test_docx_over_the_unpacked_size_limit_is_refused(translate_bytes, monkeypatch):
    monkeypatch.setattr(docx, "MAX_DOCUMENT_BYTES", 10_000)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        translate_bytes("a.docx", make_docx(make_run("mot " * 1000)))


def test_docx_that_is_not_a_zip_archive_is_refused(translate_bytes):
    with pytest.raises(UserError, match=r"cannot be read as \.docx"):
        translate_bytes("a.docx", b"text")
