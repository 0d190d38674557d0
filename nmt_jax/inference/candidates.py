"""Candidate generation: the ranked translations of each sentence, by beam search, sampling or MBR."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nmt_jax.config.limits import MAX_SEQUENCE_LENGTH
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.decoding.constraints import EOS_TRANSFER_FRACTION, LexicalConstraint
from nmt_jax.decoding.interface import SearchConfig, SearchParams
from nmt_jax.decoding.mbr import compute_mean_chrf
from nmt_jax.decoding.sampling import SamplingParams
from nmt_jax.errors import UserError
from nmt_jax.inference.engine import Engine
from nmt_jax.inference.search_program import SearchRequest
from nmt_jax.options import MBR_TEMPERATURE, Options
from nmt_jax.safeguards import Alphabet, Candidate, Query
from nmt_jax.text.scripts import is_unspaced
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.tokenization.vocabulary import UNKNOWN_SYMBOL

_REPAIR_CANDIDATE_COUNT = 4


class CachingEncoder:
    """Lets the safeguards and the search of one call tokenize each sentence once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._token_ids: dict[str, list[int]] = {}

    def encode_sources(self, texts: list[str]) -> list[list[int]]:
        if missing := [text for text in texts if text not in self._token_ids]:
            self._token_ids.update(zip(missing, self._tokenizer.encode_sources(missing), strict=True))
        return [self._token_ids[text] for text in texts]


class CandidateGenerator:
    def __init__(self, engine: Engine, tokenizer: Tokenizer, source_lang: str | None) -> None:
        self.engine, self.tokenizer = engine, tokenizer
        source = tokenizer.source
        self.alphabet = Alphabet(
            source.get_token_strings,
            lambda character: not source.whole_words and bool(source.find_missing_characters([character])),
            source_lang,
        )

    def generate_candidates(
        self, options: Options, count: int, encoder: CachingEncoder, queries: list[Query]
    ) -> list[list[Candidate]]:
        """Returns at least one candidate for each query, best first, and up to about `count`."""
        groups: dict[tuple[bool, bool], list[Query]] = {}
        for query in dict.fromkeys(queries):
            if query.text.strip():  # a query without terms takes the faster, unconstrained search
                groups.setdefault((query.n_best, bool(query.terms)), []).append(query)
        candidates: dict[Query, list[Candidate]] = {}
        for (n_best, _), group in groups.items():
            candidates.update(zip(group, self._rank(group, encoder, options, count, n_best), strict=True))
        return [candidates.get(query) or [Candidate("", 0.0)] for query in queries]

    def warm_up(self) -> None:
        config = self._make_search_config(Options().beam)
        for continues_word in None, self._continues_word:
            self.engine.compile(config, SearchRequest(SearchParams(), None, continues_word, self._forced_token))
        if (repair_config := self._make_search_config(Options().beam, bans_unknown=True)) != config:
            self.engine.compile(repair_config, SearchRequest(SearchParams(), None, None, self._forced_token))
        eos = TokenSequences.from_lists([[config.eos_id]])
        self.engine.align(eos, eos)

    def _rank(
        self, queries: list[Query], encoder: CachingEncoder, options: Options, count: int, is_repair: bool
    ) -> list[list[Candidate]]:
        def search(n_best: int, **overrides: Any) -> list[list[Candidate]]:
            return self._search(queries, encoder, dataclasses.replace(options, **overrides), n_best, is_repair)

        count = _REPAIR_CANDIDATE_COUNT if is_repair else count
        beam_size = max(count, options.beam)
        if options.mbr:
            beams = search(beam_size, beam=beam_size, prune=False, temperature=None, top_k=None, top_p=None, mbr=None)
            samples = search(options.mbr, beam=options.mbr, temperature=options.temperature or MBR_TEMPERATURE)
            return list(map(_rank_by_mean_chrf, beams, samples))
        if options.is_sampling:
            return search(count, beam=count)
        if count == 1:
            return search(1)
        if is_repair:
            return search(count, beam=beam_size, prune=False)
        # An n-best list needs the hypotheses that pruning drops. One that beats `translate`'s result is left out.
        return [
            [*best, *(other for other in others if other.score < best[0].score and other.text != best[0].text)]
            for best, others in zip(search(1), search(count + 2, beam=beam_size, prune=False), strict=True)
        ]

    def _search(
        self, queries: list[Query], encoder: CachingEncoder, options: Options, n_best: int, is_repair: bool
    ) -> list[list[Candidate]]:
        """Either all `queries` have terms, or none has."""
        target, config = self.tokenizer.target, self._make_search_config(options.beam, bans_unknown=is_repair)
        is_constrained = bool(queries[0].terms)
        sampling = SamplingParams(
            float(options.temperature or 1), options.top_k or len(target), float(options.top_p or 1)
        )
        pruning_threshold = math.inf if is_constrained or options.is_sampling else options.pruning_threshold
        length_penalty = float(options.length_penalty)
        request = SearchRequest(
            SearchParams(length_penalty, pruning_threshold, min(n_best, config.max_n_best)),
            sampling if options.is_sampling else None,
            self._continues_word if is_constrained else None,
            self._forced_token,
        )
        sources = encode_texts([query.text for query in queries], encoder.encode_sources)
        constraints = list(map(self._make_constraints, queries)) if is_constrained else None
        results = self.engine.search(sources, config, request, constraints, options.seed)
        if is_constrained and not options.is_sampling:  # hypotheses this far behind only append a term at the end
            results = [
                [other for other in hypotheses if other[1] > hypotheses[0][1] + math.log(EOS_TRANSFER_FRACTION)]
                for hypotheses in results
            ]
        texts = iter(target.decode([tokens for hypotheses in results for tokens, _ in hypotheses]))
        candidates = [
            [Candidate(next(texts), log_prob / len(tokens) ** length_penalty) for tokens, log_prob in hypotheses]
            for hypotheses in results
        ]
        return list(map(_capitalize_like_source, candidates, queries)) if is_constrained else candidates

    def _make_constraints(self, query: Query) -> list[LexicalConstraint]:
        text, constraints = query.text, []
        for start, end, target in query.terms:
            if text[start].isupper() and not any(map(str.isalnum, text[:start])) and target.islower():
                target = target[0].upper() + target[1:]  # the sentence starts with the term
            prefixes = self.tokenizer.encode_sources([text[:start].rstrip(), text[:end]])
            start_index, end_index = (len(token_ids) - 1 for token_ids in prefixes)
            tokens = self.tokenizer.target.encode_fragment(target, after_space=not is_unspaced(target))
            constraints.append(LexicalConstraint(tokens, (min(start_index, end_index - 1), end_index)))
        return constraints

    def _make_search_config(self, beam_size: int, bans_unknown: bool = False) -> SearchConfig:
        target = self.tokenizer.target
        banned_ids = (
            tuple(sorted({*target.unwritable_ids, target.unknown_id})) if bans_unknown else target.unwritable_ids
        )
        return SearchConfig(beam_size, target.bos_id, target.eos_id, banned_ids, 1 + (self._forced_token is not None))

    @functools.cached_property
    def _forced_token(self) -> int | None:
        """Read on first use, because a server loads a multilingual model before it knows the languages."""
        return next(iter(self.tokenizer.get_target_prefix()), None)

    @functools.cached_property
    def _continues_word(self) -> np.ndarray:
        """[V]: whether each target token would extend the word before it."""
        tokens = self.tokenizer.target.get_token_strings()
        return np.array([token[0].isalnum() and not is_unspaced(token) for token in tokens])


def encode_texts(texts: list[str], encode: Callable[[list[str]], list[list[int]]]) -> TokenSequences:
    sequences = TokenSequences.from_lists(encode(texts))
    if (max_length := sequences.lengths.max(initial=0)) > MAX_SEQUENCE_LENGTH:
        prefix = texts[sequences.lengths.argmax()][:40]
        raise UserError(
            f"The line {prefix!r}... has {max_length:,} tokens, and the limit is {MAX_SEQUENCE_LENGTH:,}. Split it."
        )
    return sequences


def _rank_by_mean_chrf(beams: list[Candidate], samples: list[Candidate]) -> list[Candidate]:
    # chrF favors recall, so a sample with an undecodable byte appended would beat the same text without it.
    texts = list(dict.fromkeys(candidate.text for candidate in beams + samples))
    texts = [text for text in texts if UNKNOWN_SYMBOL not in text] or texts
    scores = compute_mean_chrf(texts, [sample.text for sample in samples]).tolist()
    return sorted(map(Candidate, texts, scores), key=lambda candidate: -candidate.score)


def _capitalize_like_source(candidates: list[Candidate], query: Query) -> list[Candidate]:
    """A lowercase term may have come first."""
    return [
        Candidate(
            text[0].upper() + text[1:] if query.text[0].isupper() and text.split(" ")[0].islower() else text, score
        )
        for text, score in candidates
    ]
