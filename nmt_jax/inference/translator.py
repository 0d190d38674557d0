"""The public interface of a trained model: translating, scoring and aligning text."""

import copy
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args, overload

import numpy as np

from nmt_jax.config.schema import Precision
from nmt_jax.errors import UserError
from nmt_jax.inference.bucketing import LengthPolicy
from nmt_jax.inference.candidates import CachingEncoder, CandidateGenerator, encode_texts
from nmt_jax.inference.engine import Engine, PairScores
from nmt_jax.inference.glossary import Glossary
from nmt_jax.ops.cpu.selection import get_default_precision
from nmt_jax.options import MAX_BEAM_SIZE, Options
from nmt_jax.runtime import jax_setup
from nmt_jax.safeguards import Candidate, ModelProfile, Query, Search, TermMatch, Translation, translate_lines
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.tokenization.language_selection import select_languages


class Alignment(NamedTuple):
    """Tokens are in display form: a leading space marks the start of a word, and the last of each side is `</s>`."""

    source_pieces: list[str]
    target_pieces: list[str]
    weights: np.ndarray  # [T, S]; each row sums to 1


type Schedule = Callable[[Search, list[Query]], list[list[Candidate]]]
"""Calls a search when it chooses. A server merges the queries of several requests into one batch in this way."""


class Translator:
    """A trained model, or an ensemble, ready to translate and to score. Threads may share one."""

    def __init__(
        self, model: SavedModel | Sequence[SavedModel], precision: Precision | None = None, *, min_bucket_size: int = 0
    ) -> None:
        if precision not in (None, *get_args(Precision)):
            raise UserError(f"precision must be one of {', '.join(get_args(Precision))}, got {precision!r}.")
        first, *others = models = [model] if isinstance(model, SavedModel) else model
        for position, other in enumerate(others, 2):
            if _get_vocabulary_key(other) != _get_vocabulary_key(first):
                raise UserError(
                    f"Model {position} of the ensemble has other tokens or languages than the first. "
                    "Take checkpoints of one run, or runs with the same corpus and tokenizer settings."
                )
        self.config, self.tokenizer, self.directory = first.config, first.tokenizer, first.directory
        data = first.config.data
        self.source_lang, self.target_lang = data.source_lang, data.target_lang
        self.precision = precision or get_default_precision()
        members = [(build_model(model.config.model, model.tokenizer, self.precision), model.params) for model in models]
        # The ratio of the training lengths accounts for a more verbose target language.
        max_length_ratio = np.clip(2 * data.target_length / data.source_length, 2, 4)
        self.engine = Engine(members, LengthPolicy(data.source_length, max_length_ratio), min_bucket_size)
        self.generator = CandidateGenerator(self.engine, self.tokenizer, self.source_lang)

    @classmethod
    def load(
        cls,
        model: str | Path | Sequence[str | Path | None] | None = None,
        precision: Precision | None = None,
        target_lang: str | None = None,
        source_lang: str | None = None,
    ) -> "Translator":
        """Loads anything that `--model` accepts, with the same default. A list loads an ensemble."""
        jax_setup.initialize_jax()
        names = [model] if isinstance(model, str | Path | None) else model or [None]
        return cls([load_model(name).select_languages(source_lang, target_lang) for name in names], precision)

    def into(self, language: str, source_lang: str | None = None) -> "Translator":
        """Returns a multilingual model set to other languages. The two translators share their parameters."""
        other = copy.copy(self)
        other.config, other.tokenizer = select_languages(self.config, self.tokenizer, source_lang, language)
        other.source_lang = other.config.data.source_lang
        other.target_lang = other.config.data.target_lang
        other.generator = CandidateGenerator(self.engine, other.tokenizer, other.source_lang)
        return other

    @overload
    def translate(self, text: str, **options: Any) -> str: ...

    @overload
    def translate(self, text: list[str], **options: Any) -> list[str]: ...

    def translate(  # type: ignore[misc]
        self, text: str | list[str], **options: Any
    ) -> str | list[str]:
        """Returns the translation of a string, or a list with the translation of each string.

        Args:
            text: A string, or an iterable of strings.
            **options: The fields of `Options`, such as `beam`, and `glossary`: a `Glossary`, or a mapping from source
                terms to the target terms that must translate them.
        """
        translations = self.translate_detailed([text] if isinstance(text, str) else text, **options)
        return translations[0].text if isinstance(text, str) else [translation.text for translation in translations]

    def translate_detailed(self, texts: list[str], **options: Any) -> list[Translation]:
        """Like `translate` for a list, but returns each translation with its score and its failed checks."""
        search, translate = self._prepare_pipeline(1, **options)
        return translate(_validate_texts(texts), search)

    def alternatives(self, texts: list[str], count: int, **options: Any) -> list[list[Candidate]]:
        """Returns up to `count` distinct (text, score) pairs for each text, best first.

        Without sampling, the first is the result of `translate`. For a text of several sentences, the nth translation
        joins the nth translation of each, and has the mean of their scores.
        """
        n_best_lists = self.translate_n_best(texts, count, **options)
        return [[Candidate(entry.text, entry.score) for entry in n_best] for n_best in n_best_lists]

    def translate_n_best(self, texts: list[str], count: int, **options: Any) -> list[list[Translation]]:
        """Like `alternatives`, but returns each translation with its failed checks."""
        if not 1 <= count <= MAX_BEAM_SIZE:
            raise UserError(f"The number of translations must be between 1 and {MAX_BEAM_SIZE}, got {count}.")
        texts = _validate_texts(texts)
        search, translate = self._prepare_pipeline(count, **options)
        cache: dict[Query, list[Candidate]] = {}

        def search_from_rank(rank: int, queries: list[Query]) -> list[list[Candidate]]:
            if missing := [query for query in dict.fromkeys(queries) if query not in cache]:
                cache.update(zip(missing, search(missing), strict=True))
            return [cache[query] if query.n_best else cache[query][rank:] or cache[query][-1:] for query in queries]

        best = translate(texts, functools.partial(search_from_rank, 0))
        n_best_lists = {text: [translation] for text, translation in zip(texts, best, strict=True)}
        for rank in range(1, max(map(len, cache.values()), default=0)):
            incomplete = [text for text, n_best in n_best_lists.items() if len(n_best) < count]
            translations = translate(incomplete, functools.partial(search_from_rank, rank))
            for text, translation in zip(incomplete, translations, strict=True):
                first, *_ = n_best = n_best_lists[text]
                if (
                    translation.score <= first.score
                    and set(translation.failed_checks) <= set(first.failed_checks)
                    and all(translation.text != entry.text for entry in n_best)
                ):
                    n_best.append(translation)
        return [sorted(n_best_lists[text], key=lambda translation: -translation.score) for text in texts]

    def score(self, pairs: Sequence[tuple[str, str]]) -> PairScores:
        """Returns each target's log-probability given its source, and how many of its tokens the model predicts."""
        sources = encode_texts([source for source, _ in pairs], self.tokenizer.encode_sources)
        return self.engine.score(sources, encode_texts([target for _, target in pairs], self.tokenizer.encode_targets))

    def align(self, source: str, translation: str) -> Alignment:
        """Returns the cross-attention over `source` for each token of `translation`."""
        sources = encode_texts([source], self.tokenizer.encode_sources)
        targets = encode_texts([translation], self.tokenizer.encode_targets)
        sides = (
            (self.tokenizer.source.get_token_strings(), sources),
            (self.tokenizer.target.get_token_strings(), targets),
        )
        tokens = ([token_strings[token].replace("▁", " ") for token in ids.tokens] for token_strings, ids in sides)
        return Alignment(next(tokens), next(tokens), self.engine.align(sources, targets))

    def warm_up(self) -> None:
        """Compiles every program that `translate` with the default beam size and `align` need."""
        self.generator.warm_up()

    def create_profile(self, encoder: CachingEncoder | None = None) -> ModelProfile:
        """Returns what the safeguards need to know about this model."""
        encode_sources = (encoder or self.tokenizer).encode_sources
        data = self.config.data
        source_lang, target_lang = (tag and tag.partition("-")[0] for tag in (self.source_lang, self.target_lang))
        return ModelProfile(
            source_lang,
            target_lang,
            self.generator.alphabet,
            count_source_tokens=lambda texts: list(map(len, encode_sources(texts))),
            count_target_tokens=lambda texts: list(map(len, self.tokenizer.encode_targets(texts))),
            max_source_tokens=data.source_length,
            token_ratio=data.target_length / data.source_length,
        )

    def _prepare_pipeline(
        self,
        candidate_count: int,
        *,
        glossary: Glossary | Mapping[str, str] | None = None,
        schedule: Schedule | None = None,
        **fields: Any,
    ) -> tuple[Search, Callable[[list[str], Search], list[Translation]]]:
        """Returns the search, and the function that translates texts with a search."""
        options = Options(**fields)
        if isinstance(glossary, Mapping):
            glossary = Glossary(glossary.items())
        find_terms = glossary.find if glossary else None
        encoder = CachingEncoder(self.tokenizer)
        search: Search = functools.partial(self.generator.generate_candidates, options, candidate_count, encoder)
        search = functools.partial(schedule, search) if schedule else search
        if options.raw:
            return search, functools.partial(_translate_raw, find_terms=find_terms)
        model = self.create_profile(encoder)
        return search, functools.partial(translate_lines, model=model, protect=options.protect, find_terms=find_terms)


def _translate_raw(
    texts: list[str], search: Search, find_terms: Callable[[str], list[TermMatch]] | None
) -> list[Translation]:
    queries = [Query(text, tuple(find_terms(text)) if find_terms else ()) for text in texts]
    return [Translation(*candidates[0]) for candidates in search(queries)]


def _validate_texts(texts: Iterable[str]) -> list[str]:
    # Iterating over a mapping or a DataFrame gives its keys or its column names.
    if isinstance(texts, str | bytes | Mapping) or hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise UserError(
            f"Expected a list of strings, got a {type(texts).__name__}. "
            "Pass a list, such as [text], list(mapping.values()) or list(frame[column])."
        )
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise UserError(f"Expected a list of strings, but item {index} is a {type(text).__name__}: {text!r:.40}.")
    return texts


def _get_vocabulary_key(model: SavedModel) -> tuple[object, ...]:
    """What the members of an ensemble must share."""
    tokens = model.tokenizer.source.get_token_strings(), model.tokenizer.target.get_token_strings()
    return tokens, model.tokenizer.start_source, model.config.data.source_lang, model.config.data.target_lang
