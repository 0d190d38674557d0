"""What the safeguards know about the model and about the line in progress, and what they report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from nmt_jax.safeguards.alphabet import Alphabet
from nmt_jax.text.masks import ItemKind

type CountTokens = Callable[[list[str]], list[int]]


class Check(StrEnum):
    """The checks of `verify_translation`."""

    ITEMS = auto()
    NUMBERS = auto()
    PUNCTUATION = auto()
    GLOSSARY = auto()
    OMISSION = auto()
    UNKNOWN_TOKEN = auto()


@dataclass(slots=True)
class Translation:
    """The result for one text."""

    text: str
    score: float  # the mean of its sentences' scores; 0 if the model was not needed
    failed_checks: tuple[Check, ...] = ()  # those that still fail after repair


@dataclass(frozen=True)
class ModelProfile:
    source_lang: str | None
    target_lang: str | None
    alphabet: Alphabet
    count_source_tokens: CountTokens  # special tokens included
    count_target_tokens: CountTokens
    max_source_tokens: int
    token_ratio: float = 1.0  # the usual number of target tokens per source token


class Item(NamedTuple):
    """A span of a line that must survive translation."""

    start: int
    end: int
    kind: ItemKind
    replacement: str | None = None  # a localized number or a target term; None copies the span


@dataclass
class LineContext:
    """Shared by the steps that translate one masked line."""

    model: ModelProfile
    source_texts: dict[str, str] = field(default_factory=dict)  # by mask
    target_texts: dict[str, str] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    failed_checks: set[Check] = field(default_factory=set)
