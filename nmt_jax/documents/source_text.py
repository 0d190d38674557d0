"""A text document's decoded content, and the encoding in which its translation is written."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from nmt_jax.documents.segments import MAX_DOCUMENT_BYTES, Document, InapplicableDocumentError, Languages, Translations
from nmt_jax.documents.templates import Span, Template, splice_spans
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.text.languages import get_language_code, get_language_tag, is_compatible_language

LANGUAGE_LABEL = r"[a-zA-Z]{2,3}(?:[-_][a-zA-Z\d]{2,4}){0,2}"


@dataclass(frozen=True)
class SourceText:
    name: str
    text: str
    has_bom: bool = False
    output_encoding: str = "utf-8"

    @cached_property
    def line_offsets(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    @cached_property
    def newline(self) -> str:
        return "\r\n" if self.text[: self.text.find("\n") + 1].endswith("\r\n") else "\n"

    def get_line_number(self, offset: int) -> int:
        return bisect(self.line_offsets, offset)

    def encode_text(self, text: str) -> bytes:
        # Only HTML and XML are written in an encoding that can lack a character.
        return ("\ufeff" * self.has_bom + text).encode(self.output_encoding, "xmlcharrefreplace")

    def build_document(self, spans: Iterable[Span]) -> Document:
        template = splice_spans(self.text, spans)
        return Document(template.segments, lambda translations: self.encode_text(template.render(translations)))


def read_source_text(file: InputFile, declared_encoding: str | None = None) -> SourceText:
    """The output is in the encoding of the byte-order mark, else in the one that the file declares, else in UTF-8."""
    bom_encoding = file.read_bom_encoding()
    text = "".join(replace(file, encoding=file.encoding or declared_encoding).read_lines(MAX_DOCUMENT_BYTES))
    return SourceText(str(file), text, bool(bom_encoding), bom_encoding or declared_encoding or "utf-8")


def build_language_label(
    text: str, start: int, end: int, languages: Languages, write_tag: Callable[[str], str] = str
) -> list[Span]:
    """If `text[start:end]` names the source language, a span that names the target once any segment has changed."""
    label, target = text[start:end], get_language_tag(languages.target or "")
    if not (target and re.fullmatch(LANGUAGE_LABEL, label) and is_compatible_language(label, languages.source)):
        return []
    return [Span(start, end, Template([], lambda items: write_tag(target) if _changes_text(items) else label))]


def _changes_text(translations: Translations) -> bool:
    return any(translation.parts != segment.parts for segment, translation in translations.items())


def check_declared_languages(name: str, declared: Languages, languages: Languages) -> None:
    """Refuses a bilingual document that declares other languages than the model's."""
    for declared_language, model_language in zip(declared, languages, strict=True):
        is_known = model_language and get_language_code(declared_language or "")
        if is_known and not is_compatible_language(declared_language, model_language):
            raise InapplicableDocumentError(
                f"{name} is declared for {declared.source or 'any language'} to {declared.target or 'any language'}, "
                f"but the model translates {languages.source or 'any'} to {languages.target or 'any'}.\n"
                "Choose a --model for that language pair, or correct the file's languages.",
                reason="declared for other languages",
            )
