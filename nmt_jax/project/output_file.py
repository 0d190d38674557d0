"""One file of an output directory: what to translate for it, and how to write the result around a person's edits."""

import contextlib
import logging
from collections import Counter
from pathlib import Path

from nmt_jax.documents.extensions import get_format_name
from nmt_jax.documents.reading import read_document
from nmt_jax.documents.segments import Document, InapplicableDocumentError, join_parts
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.po import parse_catalog, read_catalog
from nmt_jax.project.catalog_update import EntryKey, remove_entries, update_catalog
from nmt_jax.project.merging import merge_edits
from nmt_jax.project.pretranslator import Pretranslator, TranslatedFile
from nmt_jax.project.results import SegmentResult
from nmt_jax.project.state import FileState

logger = logging.getLogger(__name__)

_RESOURCE_FORMATS = ("JSON", "YAML", "Android XML", "Apple strings")


class OutputFile:
    def __init__(self, source_path: Path, path: Path, state: FileState) -> None:
        self.source_path, self.path = source_path, path
        self.existing = path.read_bytes() if path.exists() else None
        self.state = FileState(None, {}) if self.existing is None else state
        self._format_name = get_format_name(path)
        self._edited_keys: set[EntryKey] | None = None  # of a gettext catalog that has edits

    @property
    def _is_edited(self) -> bool:
        return self.existing != self.state.generated

    def read_source(self, pretranslator: Pretranslator, encoding: str | None) -> Document:
        if self.existing is not None and self.path.samefile(self.source_path):
            raise InapplicableDocumentError(reason="its output is a link to it")
        document = pretranslator.read_document(self.source_path, encoding)
        if self._is_edited and self._format_name == "gettext PO":
            source, existing = (
                read_catalog(InputFile(self.source_path, encoding=encoding)),
                read_catalog(InputFile(self.path)),
            )
            generated = parse_catalog(self.state.generated.decode(), str(self.path)) if self.state.generated else None
            text, self._edited_keys = update_catalog(source, existing, generated)
            return pretranslator.read_document(self.path, "utf-8", text.encode())
        if self._is_edited and self.state.generated is None:
            raise InapplicableDocumentError(reason="its output exists, and is not from an earlier run")
        return document

    def write_translation(self, translated: TranslatedFile) -> tuple[FileState, list[SegmentResult], bool]:
        """Returns the new state, the results that no edit has replaced, and whether the file has changed."""
        content = generated = translated.content
        results = translated.results
        if self._edited_keys is not None:
            generated = remove_entries(parse_catalog(content.decode(), str(self.path)), self._edited_keys).encode()
        elif self._is_edited:
            content, document = self._merge_edits(generated)
            results = self._remove_edited_results(results, document)
        if content != self.existing:
            if (self.path.read_bytes() if self.path.exists() else None) != self.existing:
                raise UserError(f"{self.path} was saved during this run, and is left as it is. Run the command again.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open_atomic_file(self.path) as file:
                file.write(content)
        return FileState(generated, translated.model_outputs), results, content != self.existing

    def _merge_edits(self, updated: bytes) -> tuple[bytes, Document]:
        base, edited = self.state.generated, self.existing
        assert base is not None and edited is not None
        edited_document = self._parse_output(edited)
        if updated == base:
            return edited, edited_document
        has_keys = self._format_name in _RESOURCE_FORMATS
        if self._format_name != "Word":
            with contextlib.suppress(UserError, UnicodeError):
                content, conflict_line_numbers = merge_edits(
                    base, edited, updated, has_keys or self._format_name == "XLIFF"
                )
                document = self._parse_output(content)
                expected_keys = _count_keys(edited_document) | _count_keys(self._parse_output(updated))
                if not has_keys or _count_keys(document) <= expected_keys:
                    for number in conflict_line_numbers:
                        logger.warning(f"{self.path}, line {number}: the edit stays, but the source has changed there.")
                    return content, document
        raise UserError(
            f"{self.path} has edits that cannot be merged with the new translation, and is left as it is. "
            "Move it aside to translate it again."
        )

    def _parse_output(self, content: bytes) -> Document:
        return read_document(self.path, source_lang=None, target_lang=None, content=content)

    def _remove_edited_results(self, results: list[SegmentResult], output: Document) -> list[SegmentResult]:
        if self._format_name == "XLIFF":
            approved = {(item.key, join_parts(item.source)) for item in output.list_approved()}
            return [result for result in results if (result.key, result.source) not in approved]
        texts = {segment.text for segment in output.segments}
        return [result for result in results if (result.translation or result.source) in texts]


def _count_keys(document: Document) -> Counter[str]:
    """A key that occurs twice would shadow an edit."""
    return Counter(segment.key for segment in document.segments)
