"""Translates subtitles, localization files and documents, and changes only their text. See docs/documents.md."""

from nmt_jax.documents.extensions import check_file_formats, is_document
from nmt_jax.documents.html_strings import extract_html_text, translate_html
from nmt_jax.documents.reading import read_document
from nmt_jax.documents.segments import ApprovedTranslation, Code, CodeKind, Document, Segment, Translation
from nmt_jax.documents.translation import translate_segments

__all__ = [
    "ApprovedTranslation",
    "Code",
    "CodeKind",
    "Document",
    "Segment",
    "Translation",
    "check_file_formats",
    "extract_html_text",
    "is_document",
    "read_document",
    "translate_html",
    "translate_segments",
]
