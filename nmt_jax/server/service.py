"""The logic of each POST endpoint, apart from HTTP."""

import asyncio
import functools
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from nmt_jax.documents import extract_html_text, translate_html
from nmt_jax.errors import UserError
from nmt_jax.inference.glossary import Glossary
from nmt_jax.inference.translator import Translator
from nmt_jax.project import Pretranslator
from nmt_jax.runtime.backend import get_backend_profile
from nmt_jax.safeguards import Query
from nmt_jax.server.alignment import align_words, split_sentence_pairs
from nmt_jax.server.batching import Batcher, BatchFunction
from nmt_jax.server.detection import LanguageDetector
from nmt_jax.server.downloads import Download
from nmt_jax.server.registry import ModelRegistry, format_language
from nmt_jax.server.schemas import (
    MAX_ALTERNATIVES,
    AlignedSentence,
    AlignRequest,
    Detection,
    DetectRequest,
    TranslateFileRequest,
    TranslateRequest,
    TranslateResponse,
    TranslationParameters,
)
from nmt_jax.server.uploads import get_upload_path, read_upload

type RunInThread = Callable[[Callable[[threading.Event], Any]], Awaitable[Any]]
"""Calls a blocking function on a worker thread, with an event that is set when the client disconnects."""

_MAX_DETECTIONS = 3
_MIN_CONFIDENCE_IN_LIST = 50  # to translate one text of a list that is mostly in the target language


class _TextResult(NamedTuple):
    translation: str
    failed_checks: Sequence[str] = ()
    alternatives: Sequence[str] = ()


class TranslationService:
    def __init__(self, registry: ModelRegistry) -> None:
        self.registry, self.detector = registry, LanguageDetector()
        self.batcher = Batcher(get_backend_profile().server_batch_characters)

    async def translate(self, request: TranslateRequest, run_in_thread: RunInThread) -> TranslateResponse:
        if self._is_short_plain_text(request) and (
            translator := self.registry.get_translator(request.source, request.target)
        ):
            # Merged whole with other requests: no thread per request, and the safeguards run once per batch.
            future = self.batcher.submit(translator, functools.partial(_translate_texts, translator), request.texts)
            return _make_response(request, await asyncio.wrap_future(future))
        return await run_in_thread(functools.partial(self._translate_blocking, request))

    def translate_file(
        self, request: TranslateFileRequest, request_limit: int, cancel_event: threading.Event
    ) -> Download:
        """Blocks until the file is translated."""
        path, source = get_upload_path(request.file), request.source
        if _is_auto(request):
            segments = read_upload(request.file, None, request.target, request_limit).segments
            text = " ".join(part for segment in segments for part in segment.parts if isinstance(part, str))
            source = self.detector.detect_source(
                text, self.registry.get_sources(request.target), request.target
            ).language
        content = request.file.content
        if translator := self.registry.get_translator(source, request.target):
            document = read_upload(request.file, translator.source_lang, translator.target_lang, request_limit)
            pretranslator = Pretranslator(translator, **self._make_options(translator, request, cancel_event))
            content = pretranslator.translate_documents({path.name: document})[path.name].content
        return Download(f"{path.stem}_{request.target}{path.suffix}", content)

    async def detect(self, request: DetectRequest, run_in_thread: RunInThread) -> list[Detection]:
        text = " ".join(request.texts)
        return (await run_in_thread(lambda _: self.detector.rank_languages(text, self.registry.tags)))[:_MAX_DETECTIONS]

    async def align(self, request: AlignRequest, run_in_thread: RunInThread) -> list[AlignedSentence]:
        translator = self.registry.get_translator(request.source, request.target)
        if not translator:
            return []

        def align_pairs(pairs: list[tuple[str, str]]) -> list[AlignedSentence]:
            return [align_words(translator, *pair) for pair in pairs]

        def align_blocking(cancel_event: threading.Event) -> list[AlignedSentence]:
            pairs = split_sentence_pairs(translator, request.q, request.translation)
            # One job per sentence, so that other requests run in between.
            return [self.batcher.run_in_chunks(object(), align_pairs, [pair], len, cancel_event)[0] for pair in pairs]

        return await run_in_thread(align_blocking)

    def _is_short_plain_text(self, request: TranslateRequest) -> bool:
        has_options = request.glossary or request.alternatives > 0 or request.format != "text" or _is_auto(request)
        return not has_options and sum(map(len, request.texts)) + len(request.texts) <= self.batcher.max_characters

    def _translate_blocking(self, request: TranslateRequest, cancel_event: threading.Event) -> TranslateResponse:
        texts = request.texts
        detections = self._detect_sources(request) if _is_auto(request) else None
        sources = [detection.language for detection in detections] if detections else [request.source] * len(texts)
        results = [_TextResult(text) for text in texts]
        for source in dict.fromkeys(sources):
            if translator := self.registry.get_translator(source, request.target):
                indices = [index for index, language in enumerate(sources) if language == source]
                group = self._translate_in_chunks(translator, [texts[i] for i in indices], request, cancel_event)
                for index, result in zip(indices, group, strict=True):
                    results[index] = result
        return _make_response(request, results, detections)

    def _detect_sources(self, request: TranslateRequest) -> list[Detection]:
        """One language for all texts, since short texts are hard to identify, unless it is the target language."""
        texts = list(map(extract_html_text, request.texts)) if request.format == "html" else request.texts
        sources = self.registry.get_sources(request.target)
        overall = self.detector.detect_source(" ".join(texts), sources, request.target)
        try:
            if self.registry.get_translator(overall.language, request.target):
                return [overall] * len(texts)
        except UserError as error:
            raise UserError(f"The detected source language is {format_language(overall.language)}: {error}") from None
        by_text = {text: self.detector.detect_source(text, sources, request.target) for text in set(texts)}
        return [by_text[text] if by_text[text].confidence > _MIN_CONFIDENCE_IN_LIST else overall for text in texts]

    def _translate_in_chunks(
        self, translator: Translator, texts: list[str], request: TranslateRequest, cancel_event: threading.Event
    ) -> list[_TextResult]:
        has_alternatives = request.alternatives > 0 and request.format == "text"
        options = self._make_options(translator, request, cancel_event, has_alternatives)
        if has_alternatives:
            return [
                _TextResult(best.text, best.failed_checks, [other.text for other in others[: request.alternatives]])
                for best, *others in translator.translate_n_best(texts, 1 + MAX_ALTERNATIVES, **options)
            ]
        return (_translate_pages if request.format == "html" else _translate_texts)(translator, texts, **options)

    def _make_options(
        self,
        translator: Translator,
        request: TranslationParameters,
        cancel_event: threading.Event,
        has_alternatives: bool = False,
    ) -> dict[str, Any]:
        """With these options, the safeguards run on the calling thread, and only the model on the batcher's."""

        def schedule(search: BatchFunction, queries: list[Query]) -> list[Any]:
            batch_key = translator, has_alternatives
            return self.batcher.run_in_chunks(batch_key, search, queries, lambda query: len(query.text), cancel_event)

        return {"glossary": Glossary(request.glossary.items()) if request.glossary else None, "schedule": schedule}


def _is_auto(request: TranslationParameters) -> bool:
    return request.source.lower() == "auto"


def _translate_texts(translator: Translator, texts: list[str], **options: Any) -> list[_TextResult]:
    return [
        _TextResult(result.text, result.failed_checks) for result in translator.translate_detailed(texts, **options)
    ]


def _translate_pages(translator: Translator, pages: list[str], **options: Any) -> list[_TextResult]:
    cache: dict[str, _TextResult] = {}

    def translate_segments(failed_checks: set[str], segments: list[str]) -> list[str]:
        if missing := [segment for segment in segments if segment not in cache]:
            cache.update(zip(missing, _translate_texts(translator, missing, **options), strict=True))
        failed_checks.update(check for segment in segments for check in cache[segment].failed_checks)
        return [cache[segment].translation for segment in segments]

    def translate_batch(batch: list[str]) -> list[_TextResult]:
        failed_checks: set[str] = set()
        translations = translate_html(batch, functools.partial(translate_segments, failed_checks))
        return [_TextResult(translation, sorted(failed_checks)) for translation in translations]

    results = translate_batch(pages)
    # A second pass, from the cache, attributes each failed check to its page.
    return [translate_batch([page])[0] for page in pages] if len(pages) > 1 and results[0].failed_checks else results


def _make_response(
    request: TranslateRequest, results: list[_TextResult], detections: list[Detection] | None = None
) -> TranslateResponse:
    translations, failed_checks, alternatives = zip(*results, strict=True)
    fields: dict[str, Any] = {
        "translatedText": translations,
        "detectedLanguage": detections,
        "alternatives": alternatives if request.alternatives > 0 else None,
        "failedChecks": failed_checks if any(failed_checks) else None,
    }
    is_single = isinstance(request.q, str)
    return TranslateResponse(**{name: values[0] if is_single else values for name, values in fields.items() if values})
