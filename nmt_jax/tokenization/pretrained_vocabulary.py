"""The vocabulary of a pretrained model, whose ids differ from those of its SentencePiece model."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import sentencepiece

from nmt_jax.tokenization.vocabulary import SPACE_SYMBOL, UNKNOWN_SYMBOL, Vocabulary, parse_sentencepiece_model

LANGUAGE_TOKEN_PATTERNS = {
    "marian": re.compile(r">>([\w-]+)<<"),
    "t5": re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>"),  # MADLAD-400's <2fr>
    "m2m100": re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})"),  # M2M-100's __fr__ and NLLB's fra_Latn
}
"""By `tokenizer.kind`. The group that matches is the model's name for the language."""

_STORED_KEYS = {
    "tokens": "pieces",
    "pad_id": "pad_id",
    "unknown_id": "unknown_id",
    "bos_id": "start_id",
    "eos_id": "end_id",
    "banned_ids": "banned_ids",
    "task_prefixes": "task_prefixes",
}


@dataclass(frozen=True)
class Numbering:
    """The ids of one side of a pretrained model. It is stored in `numbering.json`."""

    tokens: list[str]  # by id
    pad_id: int
    unknown_id: int
    bos_id: int
    eos_id: int
    banned_ids: list[int]
    task_prefixes: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{field: stored[key] for field, key in _STORED_KEYS.items() if key in stored})

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, field) for field, key in _STORED_KEYS.items()}


class PretrainedVocabulary(Vocabulary):
    """SentencePiece only splits the text; a `Numbering`, which both sides may share, gives the ids."""

    def __init__(self, model: bytes, numbering: Numbering, kind: str) -> None:
        super().__init__(model)
        self.numbering, self.kind, self.task_prefixes = numbering, kind, numbering.task_prefixes
        self.ids = {token: token_id for token_id, token in enumerate(numbering.tokens)}
        self.pad_id, self.unknown_id = numbering.pad_id, numbering.unknown_id
        self.bos_id, self.eos_id = numbering.bos_id, numbering.eos_id
        self.unwritable_ids = tuple(sorted({self.pad_id, self.bos_id, *numbering.banned_ids} - {self.eos_id}))
        matches = filter(None, map(LANGUAGE_TOKEN_PATTERNS[kind].fullmatch, numbering.tokens))
        self.language_ids = dict(sorted((match[match.lastindex or 0], self.ids[match[0]]) for match in matches))
        self._control_ids = {self.pad_id, self.bos_id, self.eos_id, *self.language_ids.values()}

    def __len__(self) -> int:
        return len(self.numbering.tokens)

    def get_token_strings(self) -> list[str]:
        return self.numbering.tokens

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[*self._convert_to_ids(tokens), self.eos_id] for tokens in self._tokenize(texts)]

    def encode_fragment(self, text: str, after_space: bool) -> list[int]:
        processor = self.processor if after_space else self._processor_without_leading_space
        return self._convert_to_ids(processor.encode(self.normalize(text), out_type=str))

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        texts = []
        for ids in sequences:
            tokens = [
                UNKNOWN_SYMBOL if token_id == self.unknown_id else self.numbering.tokens[token_id]
                for token_id in ids
                if token_id not in self._control_ids
            ]
            # SentencePiece copies a token that it does not know, such as one of the other side, with its space symbol.
            texts.append(self.processor.decode(tokens).replace(SPACE_SYMBOL, " ").strip())
        return texts

    def find_missing_characters(self, texts: Sequence[str]) -> set[str]:
        """Also returns the SentencePiece tokens of `texts` that the numbering omits."""
        omitted = {token for tokens in self._tokenize(texts) for token in tokens if token not in self.ids}
        return super().find_missing_characters(texts) | set(filter(self.is_sentencepiece_token, omitted))

    def add_tokens(self, tokens: Iterable[str]) -> Vocabulary:
        tokens = set(tokens)
        numbering = dataclasses.replace(self.numbering, tokens=self.numbering.tokens + sorted(tokens - self.ids.keys()))
        model = self._extend_model(token for token in tokens if len(token) == 1)
        return PretrainedVocabulary(model, numbering, self.kind)

    def _tokenize(self, texts: Sequence[str]) -> list[list[str]]:
        return self._encode_batch([self.normalize(text) for text in texts], out_type=str)

    def _convert_to_ids(self, tokens: list[str]) -> list[int]:
        return [self.ids.get(token, self.unknown_id) for token in tokens]

    @functools.cached_property
    def _processor_without_leading_space(self) -> Any:
        model = parse_sentencepiece_model(self.model)
        model.normalizer_spec.add_dummy_prefix = False
        return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
