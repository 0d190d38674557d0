"""Rule-based sentence splitting, of plain or masked text."""

import re
from collections.abc import Iterator
from itertools import pairwise

from nmt_jax.text.masks import ItemKind, get_mask_range
from nmt_jax.text.scripts import is_cjk

_BREAK, _POINT, _CLOSE, _OPEN = map(get_mask_range, (ItemKind.BREAK, ItemKind.POINT, ItemKind.CLOSE, ItemKind.OPEN))
_SPACED_TERMINATORS, _UNSPACED_TERMINATORS = ".!?…؟۔।॥։።", "。！？｡។။"
SENTENCE_TERMINATORS = _SPACED_TERMINATORS + _UNSPACED_TERMINATORS
_CLOSERS = rf"""(?:["'”’»“)\]」』）{_CLOSE}{_POINT}]|\s[»{_POINT}{_CLOSE}](?!\w))*+"""
_BOUNDARY = re.compile(
    rf"(?P<gap>[\t\n\v\f\r\x1c-\x1f\x85\u2028\u2029{_BREAK}][\s{_BREAK}]*)"
    rf"|[{_UNSPACED_TERMINATORS}]++[”’」』）){_CLOSE}{_POINT}]*+"
    rf"|(?P<terminator>[{_SPACED_TERMINATORS}]++){_CLOSERS}"
)
_NEXT_SENTENCE = re.compile(rf"""(\s*+)[-–—"'“‘«„¿¡(\[\s{_OPEN}{_POINT}]{{0,8}}(.?)""")
# Whitespace, then any bullets, dialogue dashes and list numbers.
_PREFIX = re.compile(rf"[\s{_BREAK}]*+(?:(?:[-–—•·>#,;]++|\d{{1,3}}[.)]|[a-z]\))\s++|[-–—](?=[^\W\d]))*+")
_REVERSED_SUFFIX = re.compile(rf"[\s{_BREAK}]*+")

# Abbreviations that rarely end a sentence. Initials, dotted forms and capitalized ones with no vowel need no list.
_TITLES, _CONNECTIVES, _BEFORE_NUMBERS = map(
    str.split,
    (
        "adm capt col dott dr dra gen gén gov hon ing lic messrs mevr mlle mlles mm mme mmes mr mrs prof profa rep rev "
        "sen sig sra sres srta st ste ud uds проф",
        "approx av bd bzw cf env evtl ex ggf inkl resp vgl vs им см ул",
        "abs apr apt art aug avr ca ch chap dec déc éd eq feb fév févr fig jan janv juil mar n no nos nov nr oct okt p "
        "pag pág pp s sep sept tel tél vol г рис стр",
    ),
)
# After "in the U.S." or "plan B.", these show that the sentence has ended.
_SENTENCE_STARTER = re.compile(
    r"(The|This|It|He|She|We|They|You|But|Then|Il|Ils|Elle|Elles|Je|Nous|Vous|Mais|Ce|Er|Es|Wir)[ '’]"
)
_DOTTED_ORDINAL_LANGUAGES = {
    "cs",
    "da",
    "de",
    "et",
    "fi",
    "hr",
    "hu",
    "is",
    "lv",
    "nb",
    "no",
    "pl",
    "sk",
    "sl",
    "sr",
    "tr",
}


def find_sentence_spans(text: str, language: str | None) -> Iterator[tuple[int, int]]:
    """The start and end offset of each sentence, excluding the whitespace and bullets between sentences."""
    is_lowercase = text.islower()
    ends = [end.end() for end in _BOUNDARY.finditer(text) if _is_boundary(end, language, is_lowercase)]
    for start, end in pairwise([0, *ends, len(text)]):
        prefix, suffix = _PREFIX.match(text, start, end), _REVERSED_SUFFIX.match(text[start:end][::-1])
        assert prefix and suffix
        if prefix.end() < end - suffix.end():
            yield prefix.end(), end - suffix.end()


def _is_boundary(match: re.Match[str], language: str | None, is_lowercase: bool) -> bool:
    before = match.string[max(0, match.start() - 20) : match.start()]
    if match["gap"]:  # a hard-wrapped sentence continues in lowercase
        wrapped = match["gap"].strip(" ") in ("\n", "\r\n") and match.string[match.end() : match.end() + 1].islower()
        return not wrapped or before.rstrip().endswith((":", *_SPACED_TERMINATORS))
    if not match["terminator"]:
        return match[0][-1] not in "」』" or not match.string.startswith(("と", "っ"), match.end())
    following = _NEXT_SENTENCE.match(match.string, match.end())
    assert following
    space, first = following.groups()
    if not space:
        return match["terminator"] in "!?" and bool(is_cjk(before[-1:]) and is_cjk(first)) and first.isalpha()
    if (first.islower() and not is_lowercase) or first in ",;:)»" or "\n" in space:
        return False
    if match["terminator"] != ".":
        return True
    word = re.split(r"[^\w.]", before)[-1]
    if word.isdecimal():
        return word != before.strip() and not (len(word) <= 2 and language in _DOTTED_ORDINAL_LANGUAGES)
    return not _is_abbreviation(word, first, is_lowercase) or bool(
        _SENTENCE_STARTER.match(match.string, following.start(2))
    )


def _is_abbreviation(word: str, next_character: str, is_lowercase: bool) -> bool:
    return bool(
        (word.lower() in _TITLES and (is_lowercase or word[0].isupper()))
        or word.lower() in _CONNECTIVES
        or (word.lower() in _BEFORE_NUMBERS and not next_character.isalpha())
        or (len(word) == 1 and (word.isupper() or (is_lowercase and word == "m")))
        or re.fullmatch(r"(\w{1,2}\.)+[^\W\d]{1,2}|[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,3}", word)
    )
