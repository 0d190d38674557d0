"""Chooses which of a file's languages or columns is the source, and which the target."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from nmt_jax.data.corpus import Corpus, MultilingualCorpusError, NotACorpusError, Pair
from nmt_jax.errors import UserError
from nmt_jax.text.languages import get_language_code, get_language_tag, is_same_language, parse_language_label

logger = logging.getLogger(__name__)

# The number of skipped units, by reason.
SkipCounts = Counter[str]
_LANGUAGE_PAIR = re.compile(r"(?<![^._-])([a-z]{2,3})[-_]([a-z]{2,3})(?=\.)")


@dataclass(frozen=True)
class DirectionRequest:
    """The requested languages or column labels."""

    source: str | None = None
    target: str | None = None
    of_model: bool = False  # they come from a model or the training corpus rather than from flags
    is_quiet: bool = False  # do not log the chosen direction
    needs_labels: bool = False  # the input must name its languages, so the request never labels it
    keeps_codes: bool = False  # TMX and XLIFF segments retain their inline codes, and gettext entries their context


@dataclass(frozen=True)
class CorpusSide:
    """A column, a language of a translation memory, or one of two aligned files."""

    label: str
    language: str | None = None
    is_inferred: bool = False  # the language comes from a file name, so a flag overrides it

    def is_labelled(self, name: str | None) -> bool:
        return name is not None and _normalize_label(self.label) == _normalize_label(name)

    def is_language(self, name: str | None) -> bool:
        code = get_language_code(name) if name else None
        return is_same_language(code, self.language or get_language_code(self.label))


@dataclass(frozen=True)
class Direction:
    name: str
    source: int  # an index into the sides
    target: int
    source_lang: str | None
    target_lang: str | None
    source_tag: str | None
    target_tag: str | None

    def build_corpus(self, read_pairs: Callable[[SkipCounts], Iterator[Pair]]) -> Corpus:
        """Returns a corpus that logs the skip counts each time it has been read to the end."""

        def read() -> Iterator[Pair]:
            skipped: SkipCounts = Counter()
            yield from read_pairs(skipped)
            if skipped:
                summary = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
                logger.info("%s: skipped %s", self.name, summary)

        return Corpus(self.name, self.source_lang, self.target_lang, read, self.source_tag, self.target_tag)


def choose_direction(
    name: str, sides: Sequence[CorpusSide], request: DirectionRequest, default_reason: str
) -> Direction:
    """Follows the request, or else the order of `sides`, which `default_reason` explains in the log."""
    if request.needs_labels and not any(side.language for side in sides):
        if not (codes := parse_language_pair(name)):
            raise make_unlabelled_error(name)
        sides, default_reason = [CorpusSide(code, code) for code in codes], "as the file name says"
    requested_names = (request.source, request.target)
    source, target = (_find_side(name, sides, requested, request.of_model) for requested in requested_names)
    reason = "to match the languages in use" if request.of_model else "as the flags specify"
    if source is None and target is None:
        reason = default_reason
    elif source == target:
        raise UserError(
            f"{name} has {request.source} on one side only: it holds {_join_labels(sides)}. Choose two of them."
        )
    for requested, index in zip(requested_names, (source, target), strict=True):
        if requested and index is None and (len(sides) != 2 or not get_language_code(requested)):
            raise _make_missing_language_error(name, sides, requested, request)
        if index is None and len(sides) > 2:
            raise make_multilingual_error(name, sides)
    if source is None or target is None:
        source, target = (1, 0) if source == 1 or target == 0 else (0, 1)

    languages, tags, descriptions = [], [], []
    for requested, side in zip(requested_names, (sides[source], sides[target]), strict=True):
        language = side.language
        if requested and not (language and side.is_labelled(requested)):
            is_overridable = side.is_inferred and not request.of_model and source < target
            if language and not side.is_language(requested) and not is_overridable:
                raise _make_missing_language_error(name, sides, requested, request)
            language = get_language_code(requested)
        languages.append(language)
        tags.append(_choose_tag(language, side.label, requested))
        descriptions.append(side.label if language in (None, side.label) else f"{side.label} ({language})")
    if not request.is_quiet:
        logger.info("%s: source %s, target %s, %s", name, *descriptions, reason)
    return Direction(name, source, target, *languages, *tags)


def make_multilingual_error(name: str, sides: Sequence[CorpusSide]) -> UserError:
    return MultilingualCorpusError(
        f"{name} holds {_join_labels(sides)}.\nChoose two of them with --source-lang and --target-lang.",
        (side.label for side in sides if side.language or get_language_code(side.label)),
    )


def make_unlabelled_error(name: str) -> UserError:
    return UserError(
        f"{name}: the languages are unknown, and --directions needs them.\n"
        "Name them in a header row or in the file names, such as es-en.tsv, or train.es and train.en."
    )


def parse_language_pair(path: str) -> list[str]:
    """Returns the two language codes in a file name such as es-en.tsv, or an empty list."""
    match = _LANGUAGE_PAIR.search(PurePath(path).name.lower())
    codes = [code for label in match.groups() if (code := parse_language_label(label))] if match else []
    return codes if len(codes) == 2 else []


def find_matching_sides(sides: Sequence[CorpusSide], requested: str | None) -> list[int]:
    """Returns the indices of the sides with exactly the requested label, or else with the requested language."""
    labelled = [index for index, side in enumerate(sides) if side.is_labelled(requested)]
    return labelled or [index for index, side in enumerate(sides) if side.is_language(requested)]


def make_variant_error(name: str, requested: str | None, variants: Sequence[CorpusSide]) -> UserError:
    return UserError(
        f"{name}: {requested} may mean any of {_join_labels(variants)}. "
        "Give --source-lang or --target-lang one of these."
    )


def _choose_tag(language: str | None, label: str, requested: str | None) -> str | None:
    """Returns the first of the label's and the request's tags that adds a script or region to `language`."""
    tags = (get_language_tag(name) for name in (label, requested) if name and get_language_code(name) == language)
    return next((tag for tag in tags if tag != language), language) if language else None


def _find_side(name: str, sides: Sequence[CorpusSide], requested: str | None, of_model: bool) -> int | None:
    indices = find_matching_sides(sides, requested)
    if len(indices) == len(sides) == 2:  # as from British to American English: the order decides
        return None
    if len(indices) > 1 and not of_model:
        raise make_variant_error(name, requested, [sides[index] for index in indices])
    return indices[0] if indices else None


def _make_missing_language_error(
    name: str, sides: Sequence[CorpusSide], requested: str, request: DirectionRequest
) -> UserError:
    remedy = "Check --source-lang and --target-lang."
    if request.of_model:
        remedy = f"Give a file for the languages in use: {request.source or 'any'} to {request.target or 'any'}."
    return NotACorpusError(f"{name} has no language or column '{requested}': it holds {_join_labels(sides)}.\n{remedy}")


def _join_labels(sides: Sequence[CorpusSide]) -> str:
    return ", ".join(side.label for side in sides)


def _normalize_label(label: str) -> str:
    return label.strip().casefold().replace("_", "-")
