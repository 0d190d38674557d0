"""Opens a document with the reader that its file extension selects."""

from collections.abc import Callable
from pathlib import Path

from nmt_jax.documents.extensions import FILE_EXTENSIONS, get_format_name
from nmt_jax.documents.segments import MAX_DOCUMENT_BYTES, Document, Languages
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile


def read_document(
    path: Path,
    *,
    source_lang: str | None,
    target_lang: str | None,
    encoding: str | None = None,
    content: bytes | None = None,
) -> Document:
    """Reads the file `path`, or `content` as a file of that name.

    The languages are the model's. They decide the plural forms, and a file that declares others is refused.
    """
    if content is None and not path.is_file():
        raise UserError(f"{path} is not a file. Give --input the path of a document.")
    if path.suffix.lower() not in FILE_EXTENSIONS:
        raise UserError(f"{path} is not a document. The supported extensions are {' '.join(FILE_EXTENSIONS)}.")
    if (path.stat().st_size if content is None else len(content)) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{path} exceeds the size limit of {MAX_DOCUMENT_BYTES // 2**20} MiB. Split the document.")
    read_format = _import_readers()[get_format_name(path) or "plain text"]
    return read_format(InputFile(path, encoding=encoding, content=content), Languages(source_lang, target_lang))


def _import_readers() -> dict[str, Callable[[InputFile, Languages], Document]]:
    from nmt_jax.documents.formats import android, apple, docx, html, json, markdown, po, subtitles, text, xliff, yaml

    return {
        "plain text": text.read_plain_text,
        "SubRip": subtitles.read_subrip,
        "WebVTT": subtitles.read_webvtt,
        "gettext PO": po.read_po,
        "XLIFF": xliff.read_xliff,
        "Markdown": markdown.read_markdown,
        "HTML": html.read_html,
        "JSON": json.read_json,
        "YAML": yaml.read_yaml,
        "Android XML": android.read_android_resources,
        "Apple strings": apple.read_apple_strings,
        "Word": docx.read_docx,
    }
