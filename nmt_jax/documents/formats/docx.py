"""Word documents: the body, headers, footers, footnotes and endnotes. All other parts are copied."""

import io
import re
import zipfile
import zlib

from lxml import etree

from nmt_jax.documents.formats.docx_paragraph import Paragraph
from nmt_jax.documents.segments import MAX_DOCUMENT_BYTES, Document, Languages, Segment, Translations, has_letters
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.xml_parsing import parse_tree

_TEXT_PART = re.compile(r"word/(?:document|header|footer|footnotes|endnotes)\d*\.xml")


def read_docx(file: InputFile, _: Languages) -> Document:
    members = _read_members(file)
    trees = {
        info.filename: parse_tree(content, f"{file}/{info.filename}")
        for info, content in members
        if _TEXT_PART.fullmatch(info.filename)
    }
    if not any(name.startswith("word/document") for name in trees):
        raise UserError(f"{file} has no word/document.xml, so it is not a Word document. Save it again as .docx.")
    paragraphs: dict[Segment, tuple[str, Paragraph]] = {}
    for name, tree in trees.items():
        for number, element in enumerate(tree.iter(f"{{{etree.QName(tree.getroot()).namespace or ''}}}p"), 1):
            paragraph = Paragraph(element, f"{file}/{name}")
            if has_letters(paragraph.parts):
                paragraphs[Segment(paragraph.parts, f"{name}, paragraph {number}")] = name, paragraph

    def serialize(translations: Translations) -> bytes:
        changed_names = set()
        for segment, translation in translations.items():
            if translation.parts != segment.parts:
                name, paragraph = paragraphs[segment]
                paragraph.write_parts(translation.parts)
                changed_names.add(name)
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for info, content in members:
                if info.filename in changed_names:
                    content = etree.tostring(trees[info.filename], encoding="UTF-8", standalone=True)
                archive.writestr(info, content)
        return output.getvalue()

    return Document(list(paragraphs), serialize)


def _read_members(file: InputFile) -> list[tuple[zipfile.ZipInfo, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as archive:
            if sum(info.file_size for info in archive.infolist()) > MAX_DOCUMENT_BYTES:
                raise UserError(
                    f"{file} unpacks to more than the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB. Split it."
                )
            # Deflate is the only compression that Word allows, and zipfile bounds its output by the size read.
            if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()):
                raise NotImplementedError("unsupported compression method")
            return [(info, archive.open(info).read(info.file_size + 1)) for info in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise UserError(
            f"{file} cannot be read as .docx ({error}). If it has a password or is an old .doc file, save it again."
        ) from None
