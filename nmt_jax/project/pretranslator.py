"""Translates from a translation memory first, and with the model where that has no match."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nmt_jax import safeguards
from nmt_jax.documents.reading import read_document
from nmt_jax.documents.segments import Document, Languages, Parts, Segment, Translation, has_letters, join_parts
from nmt_jax.documents.translation import attempt_translations
from nmt_jax.errors import UserError
from nmt_jax.file_io.keyed_text import KeyedText
from nmt_jax.project.memory import PLURAL_AGREEMENT, Match, TranslationMemory
from nmt_jax.project.results import Origin, SegmentResult, estimate_confidence

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Translator

type ModelOutputs = dict[str, safeguards.Translation]
"""By the text that the model got."""


class TranslatedFile(NamedTuple):
    content: bytes
    results: list[SegmentResult]
    model_outputs: ModelOutputs


class Pretranslator:
    """`options` are the keywords of `Translator.translate`, such as `glossary` and `beam`."""

    def __init__(self, translator: "Translator", memory: TranslationMemory | None = None, **options: Any) -> None:
        self.translator, self.memory, self.options = translator, memory, options
        self.languages = Languages(translator.source_lang, translator.target_lang)

    def translate_lines(self, lines: Sequence[str]) -> list[SegmentResult]:
        def translate(texts: list[str]) -> Iterator[SegmentResult]:
            return map(_make_model_result, texts, self.translator.translate_detailed(texts, **self.options))

        return self._translate_lines(lines, translate)

    def translate_n_best(self, lines: Sequence[str], count: int) -> list[SegmentResult]:
        """Like `translate_lines`, with up to `count` entries in each `n_best`. A memory match has only its own."""

        def translate(texts: list[str]) -> Iterator[SegmentResult]:
            for text, outputs in zip(
                texts, self.translator.translate_n_best(texts, count, **self.options), strict=True
            ):
                n_best = tuple(safeguards.Candidate(output.text, output.score) for output in outputs)
                yield replace(_make_model_result(text, outputs[0]), n_best=n_best)

        results = self._translate_lines(lines, translate)
        for result in results:
            result.n_best = result.n_best or (safeguards.Candidate(result.translation, result.score),)
        return results

    def translate_file(
        self, path: str | Path, encoding: str | None = None, content: bytes | None = None
    ) -> TranslatedFile:
        """Translates the document `path`, or `content` as a file of that name. Writes nothing."""
        return self.translate_documents({str(path): self.read_document(Path(path), encoding, content)})[str(path)]

    def read_document(self, path: Path, encoding: str | None = None, content: bytes | None = None) -> Document:
        source_lang, target_lang = self.languages
        return read_document(path, source_lang=source_lang, target_lang=target_lang, encoding=encoding, content=content)

    def translate_documents(
        self, documents: Mapping[str, Document], known_outputs: ModelOutputs | None = None
    ) -> dict[str, TranslatedFile]:
        """Translates documents, by name, in shared batches. The model does not get the texts of `known_outputs`."""
        matches = {
            segment: match for item in documents.values() for segment, match in self._match_segments(item).items()
        }
        outputs = dict(known_outputs or {})

        def translate(texts: list[str]) -> list[str]:
            if new_texts := [text for text in texts if text not in outputs]:
                outputs.update(
                    zip(new_texts, self.translator.translate_detailed(new_texts, **self.options), strict=True)
                )
            return [outputs[text].text for text in texts]

        unmatched = [segment for item in documents.values() for segment in item.segments if segment not in matches]
        attempts = attempt_translations(unmatched, translate)

        def render_document(name: str, document: Document) -> TranslatedFile:
            translations, results = {}, []
            used_outputs: ModelOutputs = {}
            for segment in document.segments:
                parts: Parts | None
                if match := matches.get(segment):
                    parts, result = match.parts, _make_memory_result(segment.text, match)
                else:
                    requests, parts = attempts[segment]
                    used_outputs |= {request: outputs[request] for request in requests}
                    result = _make_segment_result(segment, parts, outputs[requests[-1]] if requests else None)
                result.file, result.line_number, result.key = name, segment.line_number, segment.key
                results.append(result)
                if parts:
                    translations[segment] = Translation(parts, result.format_note(), result.needs_review)
            return TranslatedFile(document.render(translations), results, used_outputs)

        return {name: render_document(name, document) for name, document in documents.items()}

    def _translate_lines(
        self, lines: Sequence[str], translate: Callable[[list[str]], Iterator[SegmentResult]]
    ) -> list[SegmentResult]:
        if isinstance(lines, str):
            raise UserError("Expected a list of strings, got a str. Pass [text].")
        candidates = filter(self.memory.may_match_line, dict.fromkeys(lines)) if self.memory else ()
        matches = {line: match for line in candidates if (match := self._find_match(Segment((line,)), [self.memory]))}
        results = translate([line for line in lines if line not in matches])
        return [_make_memory_result(line, matches[line]) if line in matches else next(results) for line in lines]

    def _match_segments(self, document: Document) -> dict[Segment, Match]:
        """The document's own approved translations come first. In each memory, those with the segment's key do."""
        approved = document.list_approved() if document.segments else ()
        own = TranslationMemory(
            (KeyedText(join_parts(source), key), join_parts(target)) for key, source, target in approved
        )
        memories = [memory for memory in (own, self.memory) if memory and memory.targets]
        # Several plural forms, such as Russian's "few" and "many", may have one source text, and so get one match.
        form_counts = Counter(_get_form_identity(segment) for segment in document.segments if segment.example_count)
        matches = {}
        for segment in document.segments:
            contexts = [context for memory in memories for context in (memory.select_context(segment.key), memory)]
            if match := self._find_match(segment, contexts):
                is_shared = segment.example_count and form_counts[_get_form_identity(segment)] > 1
                matches[segment] = match._replace(failed_checks=(PLURAL_AGREEMENT,)) if is_shared else match
        return matches

    def _find_match(self, segment: Segment, memories: list[TranslationMemory | None]) -> Match | None:
        """An exact match in any memory takes precedence over an adapted one."""
        for memory in filter(None, memories):
            if match := memory.find_exact_match(segment):
                return match
        for memory in filter(None, memories) if has_letters(segment.parts) else ():
            if match := memory.find_adapted_match(segment, self.languages):
                return match
        return None


def _make_model_result(source: str, output: safeguards.Translation) -> SegmentResult:
    if output.text == source:
        return SegmentResult(source, source, Origin.COPIED, 0.0, output.failed_checks, output.score)
    confidence = estimate_confidence(output.text, output.score)
    return SegmentResult(source, output.text, Origin.MODEL, confidence, output.failed_checks, output.score)


def _make_memory_result(source: str, match: Match) -> SegmentResult:
    return SegmentResult(source, join_parts(match.parts), Origin.MEMORY, 1.0, match.failed_checks)


def _make_segment_result(segment: Segment, parts: Parts | None, output: safeguards.Translation | None) -> SegmentResult:
    """`output` has markers in place of the codes. It is None if the segment has no letters."""
    if output is None:
        return SegmentResult(segment.text, segment.text, Origin.COPIED)
    if parts is None:
        return SegmentResult(segment.text, "", Origin.FAILED, 0.0, output.failed_checks, output.score)
    return _make_model_result(segment.text, replace(output, text=join_parts(parts)))


def _get_form_identity(segment: Segment) -> tuple[int, str, str]:
    return segment.line_number, segment.key, segment.text
