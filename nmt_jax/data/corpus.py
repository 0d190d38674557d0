"""A parallel corpus, independent of its file format."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from nmt_jax.errors import UserError
from nmt_jax.text.languages import is_compatible_language

Pair = tuple[str, str]


class NotACorpusError(UserError):
    """A file is not a parallel corpus in the requested languages. In a directory, such a file is skipped."""


class MultilingualCorpusError(UserError):
    """A file or directory has more than two languages, and the request does not choose among them."""

    def __init__(self, message: str, languages: Iterable[str | None] = ()) -> None:
        super().__init__(message)
        self.languages = list(dict.fromkeys(filter(None, languages)))  # as a request would name them


@dataclass(frozen=True)
class Corpus:
    """Each call of `read` streams all pairs in order, unfiltered. A language is a canonical code, or None."""

    name: str
    source_lang: str | None
    target_lang: str | None
    read: Callable[[], Iterator[Pair]]
    # The languages with their script and region, such as zh-TW, where the file or the request specifies them.
    source_tag: str | None = None
    target_tag: str | None = None

    def reverse(self) -> "Corpus":
        """Returns the corpus with source and target swapped."""

        def read() -> Iterator[Pair]:
            return ((target, source) for source, target in self.read())

        return Corpus(self.name, self.target_lang, self.source_lang, read, self.target_tag, self.source_tag)

    def is_compatible(self, source_lang: str | None, target_lang: str | None) -> bool:
        """Whether neither side has a known language or script that contradicts the given one."""
        return all(
            not actual or not expected or is_compatible_language(actual, expected)
            for actual, expected in zip(self.get_languages(), (source_lang, target_lang), strict=True)
        )

    def get_languages(self) -> tuple[str | None, str | None]:
        """Returns the most specific known languages of the source and the target."""
        return self.source_tag or self.source_lang, self.target_tag or self.target_lang


def concatenate_corpora(corpora: Sequence[Corpus], name: str | None = None) -> Corpus:
    """Joins corpora of one language pair, in the direction of the first that has languages."""
    if len(corpora) == 1:
        return corpora[0]
    first = max(corpora, key=lambda corpus: bool(corpus.source_lang) + bool(corpus.target_lang))
    parts = [corpus if corpus.is_compatible(*first.get_languages()) else corpus.reverse() for corpus in corpora]
    matching_parts = [part for part in parts if part.is_compatible(first.source_lang, first.target_lang)]
    # The most specific tags decide, since zh is compatible with both zh-TW and zh-CN.
    reference = max(matching_parts, key=lambda part: sum(len(tag or "") for tag in part.get_languages()))
    for corpus, part in zip(corpora, parts, strict=True):
        if not part.is_compatible(*reference.get_languages()):
            raise MultilingualCorpusError(
                f"{_describe_direction(reference)}, but {_describe_direction(corpus)}.\n"
                "A corpus has one language pair: choose it with --source-lang and --target-lang.",
                (language for corpus in corpora for language in corpus.get_languages()),
            )
    return replace(
        reference,
        name=name or f"{corpora[0].name} and {len(corpora) - 1:,} more",
        read=lambda: itertools.chain.from_iterable(part.read() for part in parts),
    )


def _describe_direction(corpus: Corpus) -> str:
    return f"{corpus.name} is {' to '.join(language or 'unknown' for language in corpus.get_languages())}"
