"""Finds the cues of a SubRip or WebVTT file, and within their lines the text to translate."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from nmt_jax.errors import UserError

TAG = r"</?[a-zA-Z][^<>]*+>|<\d[\d:.]*+>|\{\\[^{}]*+\}"
ELLIPSIS = r"\.{3}|…"

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.:]\d+)?"
_TIMING = re.compile(rf"\s*+{_TIME}\s*[-–—]+\s*>\s*{_TIME}")
_MALFORMED_TIMING = re.compile(r"\s*\d+:\d+:\d+.*(-->|\d:\d+:\d)")
# What stays at the start of its line: whitespace, position and voice tags, a dialogue dash and an ellipsis.
_PREFIX = rf"\s|\{{\\[^{{}}]*+\}}|<v[ .][^<>]*+>|[-–—](?!\d)|>>|&gt;&gt;|{ELLIPSIS}"
_REVERSED_SUFFIX = rf"\s|>v/<|{ELLIPSIS}"
# The same, with style tags, for a cue that has tags only at the ends of its lines.
_AFFIX_PATTERNS = [
    (re.compile(rf"(?:{_PREFIX}{start_tag})*+"), re.compile(rf"(?:{_REVERSED_SUFFIX}{end_tag})*+"))
    for start_tag, end_tag in ((r"|<[a-zA-Z][^<>]*+>", r"|>[a-zA-Z]++/<"), ("", ""))
]
_SPEAKER_LABEL = re.compile(r"([^\W\d_][\w.'’#-]{0,30}+(?: [\w.'’#-]{1,30}+){0,2})(?: ?\([^()]*+\))?\s?(?::(?!\S)|：)")
# Sound cues and lyrics are translated apart from the dialogue, between delimiters that stay.
_DELIMITER = re.compile(r"([\[\]♪♫【】]|^[(（]|(?<=[^(（])[)）]$)")
_PARENTHESIZED = re.compile(r"([(（])([^()（）]*+)([)）])")
_MAX_PAUSE_SECONDS = 3


class Fragment(NamedTuple):
    """Text to translate, after markup that stays."""

    prefix: str
    text: str


class Line(NamedTuple):
    file_index: int
    fragments: list[Fragment]
    suffix: str
    has_speaker_label: bool


class Cue(NamedTuple):
    follows_pause: bool
    line_indices: list[int]


def find_cues(lines: list[str], file_name: str, is_webvtt: bool) -> list[Cue]:
    cues: list[Cue] = []
    previous_end, is_in_cue = 0, False
    for index, line in enumerate(lines):
        if timing := _TIMING.match(line):
            fields = [int(field or 0) for field in timing.groups()]
            start, end = (hours * 3600 + minutes * 60 + seconds for hours, minutes, seconds in (fields[:3], fields[3:]))
            cues.append(Cue(start - previous_end > _MAX_PAUSE_SECONDS, []))
            previous_end, is_in_cue = end, True
        elif "-->" in line if is_webvtt else _MALFORMED_TIMING.match(line[:100]):
            example = "00:00:01,000 --> 00:00:02,000".replace(",", "." if is_webvtt else ",")
            raise UserError(f"{file_name}, line {index + 1}: invalid cue timing. Write it as {example}.")
        elif not line.strip():
            # After a blank line WebVTT has identifiers, notes and styles; SubRip files have stray blank lines.
            # YouTube starts a cue's text with a line that has only a space.
            is_padding = line.startswith(" ") and _TIMING.match(lines[index - 1])
            is_in_cue &= not is_webvtt or bool(is_padding)
        elif is_in_cue and not (line.strip().isdecimal() and _is_cue_number(lines, index)):
            cues[-1].line_indices.append(index)
    if not cues and not is_webvtt and "".join(lines).strip():
        raise UserError(f"{file_name} has no cue timing, such as 00:00:01,000 --> 00:00:02,000. Save it as SubRip.")
    return cues


def split_cue_lines(lines: list[str], cues: list[Cue]) -> list[list[Line]]:
    """The lines of each cue. A cue without words has none."""
    stripped = [_strip_affixes([lines[index] for index in cue.line_indices]) for cue in cues]
    labels = _find_speaker_labels([body for cue_lines in stripped for _, body, _ in cue_lines])
    return [
        [_split_line(index, *parts, labels) for index, parts in zip(cue.line_indices, cue_lines, strict=True)]
        if any(has_words(body) for _, body, _ in cue_lines)
        else []
        for cue, cue_lines in zip(cues, stripped, strict=True)
    ]


def has_words(text: str) -> bool:
    return any(map(str.isalpha, re.sub(rf"{TAG}|&\w++;", "", text)))


def _is_cue_number(lines: list[str], index: int) -> bool:
    return not lines[index - 1].strip() or bool(_TIMING.match("".join(lines[index + 1 : index + 2])))


def _strip_affixes(lines: list[str]) -> list[tuple[str, str, str]]:
    """Style tags stay with their lines, unless some are around words: then all follow the words."""
    stripped = [_partition_text(line, *_AFFIX_PATTERNS[0]) for line in lines]
    if any(re.search(TAG, body) for _, body, _ in stripped):
        return [_partition_text(line, *_AFFIX_PATTERNS[1]) for line in lines]
    return stripped


def _partition_text(text: str, prefix: re.Pattern[str], reversed_suffix: re.Pattern[str]) -> tuple[str, str, str]:
    start = next(prefix.finditer(text)).end()
    end = len(text) - next(reversed_suffix.finditer(text[start:][::-1])).end()
    return text[:start], text[start:end], text[end:]


def _find_speaker_labels(texts: list[str]) -> set[str]:
    """A name in capitals is a label. Any other could be a word such as "Note:", so it needs a second label."""
    counts = Counter(match[1] for text in texts if (match := _SPEAKER_LABEL.match(text)))
    capitalized = {name for name in counts if name.istitle() or name.isupper()}
    recurring = {name for name, count in counts.items() if count > 1 and name.lower() == name.upper()}  # uncased
    return recurring | {name for name in capitalized if name.isupper() or len(capitalized) > 1 or counts[name] > 1}


def _split_line(index: int, prefix: str, body: str, suffix: str, labels: set[str]) -> Line:
    label = _SPEAKER_LABEL.match(body)
    label_length = label.end() if label and label[1] in labels else 0
    pending, fragments = prefix + body[:label_length], []
    pieces = list(_split_at_delimiters(body[label_length:]))
    for position, piece in enumerate(pieces):
        before, text, after = _partition_text(piece, *_AFFIX_PATTERNS[1])
        if position % 2 == 0 and (has_words(text) or (len(pieces) == 1 and any(map(str.isdecimal, text)))):
            fragments.append(Fragment(pending + before, text))
            pending = after
        else:
            pending += piece
    return Line(index, fragments, pending + suffix, bool(label_length))


def _split_at_delimiters(text: str) -> Iterator[str]:
    """Text and delimiters in turn. Parentheses delimit a sound cue only at the start of a line, or around it."""
    stripped = text.lstrip()
    if match := _PARENTHESIZED.match(stripped):
        yield from (text[: len(text) - len(stripped)], *match.groups())
        text = stripped[match.end() :]
    has_both_parentheses = re.search("[(（]", text) and re.search("[)）]", text)
    yield from re.split(r"([\[\]♪♫【】])", text) if has_both_parentheses else _DELIMITER.split(text)
