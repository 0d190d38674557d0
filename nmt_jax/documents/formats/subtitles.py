"""SubRip and WebVTT. A sentence is translated whole, then distributed over the lines that it came from."""

import html
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from nmt_jax.documents.formats.html import unescape_text
from nmt_jax.documents.formats.subtitle_cues import ELLIPSIS, TAG, Cue, Line, find_cues, has_words, split_cue_lines
from nmt_jax.documents.segments import (
    Code,
    CodeKind,
    Document,
    Languages,
    Parts,
    Segment,
    Translations,
    get_codes,
    normalize_parts,
    pair_codes,
)
from nmt_jax.documents.source_text import SourceText, build_language_label, read_source_text
from nmt_jax.documents.templates import splice_spans
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.safeguards.wrapping import distribute_text
from nmt_jax.text.scripts import is_unspaced
from nmt_jax.text.sentences import SENTENCE_TERMINATORS, find_sentence_spans

_MAX_CUES_PER_SENTENCE = 10
_TAG = re.compile(f"({TAG})")
_TERMINATOR = re.compile(f"[{SENTENCE_TERMINATORS}]")
_WEBVTT_LANGUAGE = re.compile(r"WEBVTT.*+\n(?:(?!.*-->)\S.*+\n)*?Language: *+([\w-]++)")
_SPEAKER_OR_SOUND = re.compile(r"[-–—\[\]()（）【】♪♫]|>>|&gt;&gt;")


class _FragmentContext(NamedTuple):
    """A fragment of text, and what lies between it and the previous one."""

    text: str
    line_index: int
    cue_index: int
    markup: str
    is_interrupted: bool  # by a speaker label, or by a cue without words


def read_subrip(file: InputFile, languages: Languages) -> Document:
    return _Subtitles(replace(read_source_text(file), output_encoding="utf-8"), languages, False).build_document()


def read_webvtt(file: InputFile, languages: Languages) -> Document:
    source = replace(read_source_text(file), output_encoding="utf-8")
    if not source.text.lstrip().startswith("WEBVTT"):
        raise UserError(f"{file} does not start with WEBVTT. If it is SubRip, give it the extension .srt.")
    return _Subtitles(source, languages, True).build_document()


class _Subtitles:
    def __init__(self, source: SourceText, languages: Languages, is_webvtt: bool) -> None:
        self._source, self._is_webvtt = source, is_webvtt
        header = _WEBVTT_LANGUAGE.match(source.text)
        self._labels = build_language_label(source.text, *header.span(1), languages) if header else []
        self._lines = [source.text[start:end] for start, end in pairwise([*source.line_offsets, len(source.text)])]
        cues = find_cues(self._lines, source.name, is_webvtt)
        self._cue_lines = split_cue_lines(self._lines, cues)
        contexts = list(_get_contexts(self._cue_lines))
        joined = [context.text + joint for context, joint in zip(contexts, _get_joints(contexts, cues), strict=False)]
        text, offsets = "".join(joined), [0, *accumulate(map(len, joined))]
        # Each sentence, and each gap between two, with its piece of each fragment that it covers.
        self._spans: list[tuple[Segment | None, dict[int, str]]] = []
        boundaries = chain.from_iterable(find_sentence_spans(text, languages.source))
        for position, (start, end) in enumerate(pairwise([0, *boundaries, len(text)])):
            indices = range(bisect(offsets, start) - 1, bisect(offsets, end - 1))
            pieces = {index: text[max(start, offsets[index]) : min(end, offsets[index + 1])] for index in indices}
            segment = None
            if position % 2 and has_words(text[start:end]):
                parts, line_number = self._split_tags(text[start:end]), contexts[indices[0]].line_index + 1
                segment = Segment(parts, line_number=line_number, is_writable=None if is_webvtt else _adds_no_tag)
            self._spans.append((segment, pieces))

    def build_document(self) -> Document:
        return Document([segment for segment, _ in self._spans if segment], self._serialize)

    def _serialize(self, translations: Translations) -> bytes:
        pieces_by_fragment: dict[int, list[str]] = {}
        changed_indices: set[int] = set()
        for segment, pieces in self._spans:
            texts = list(pieces.values())
            if segment and segment in translations and translations[segment].parts != segment.parts:
                texts = self._distribute_parts(translations[segment].parts, list(map(len, texts)))
                changed_indices.update(pieces)
            for index, text in zip(pieces, texts, strict=True):
                pieces_by_fragment.setdefault(index, []).append(text.strip())
        texts_by_fragment = (
            _join_pieces(pieces) if index in changed_indices else None for index, pieces in pieces_by_fragment.items()
        )
        output = list(self._lines)
        for lines in self._cue_lines:
            _write_cue(lines, texts_by_fragment, output)
        # The header precedes every cue, so its offsets have not changed.
        return self._source.encode_text(splice_spans("".join(output), self._labels).render(translations))

    def _split_tags(self, text: str) -> Parts:
        pieces = _TAG.split(text)
        if self._is_webvtt:
            pieces[::2] = map(unescape_text, pieces[::2])
        pieces[1::2] = map(_make_code, pieces[1::2])
        return normalize_parts(pieces)

    def _distribute_parts(self, parts: Parts, weights: list[int]) -> list[str]:
        """Generic tags stand in for the codes, so that no pair is split."""
        codes = get_codes(parts)
        pairs = pair_codes(codes)
        tags = dict.fromkeys(pairs, "<t>") | dict.fromkeys(pairs.values(), "</t>")
        text = "".join(self._escape_text(part) if isinstance(part, str) else tags.get(part, "<t/>") for part in parts)
        remaining = iter(codes)
        return [re.sub("</?t/?>", lambda _: next(remaining).markup, piece) for piece in distribute_text(text, weights)]

    def _escape_text(self, text: str) -> str:
        return (
            html.escape(text, quote=False)
            if self._is_webvtt
            else re.sub(r"(?<=\d)(\s*+)[-–—]++\s*+>|-->", r"\1→", text)
        )


def _make_code(tag: str) -> Code:
    if not (name := re.match(r"</?([a-zA-Z]+)", tag)):
        return Code(tag, CodeKind.STANDALONE, is_ordered=True)
    return Code(tag, CodeKind.END if tag[1] == "/" else CodeKind.START, name[1].lower())


def _adds_no_tag(parts: Parts) -> bool:
    """SubRip has no escape sequences."""
    return not any(isinstance(part, str) and _TAG.search(part) for part in parts)


def _get_contexts(cue_lines: list[list[Line]]) -> Iterator[_FragmentContext]:
    markup, is_interrupted = "", False
    for cue_index, lines in enumerate(cue_lines):
        is_interrupted |= not lines
        for line in lines:
            is_interrupted |= line.has_speaker_label
            for fragment in line.fragments:
                yield _FragmentContext(
                    fragment.text, line.file_index, cue_index, markup + fragment.prefix, is_interrupted
                )
                markup, is_interrupted = "", False
            markup += line.suffix


def _get_joints(contexts: list[_FragmentContext], cues: list[Cue]) -> Iterator[str]:
    """What follows each fragment in the joined text: a blank line where no sentence can continue."""
    is_punctuated = sum(bool(_TERMINATOR.search(context.text)) for context in contexts) >= len(contexts) / 10
    first_cue_index, voice = 0, None
    for current, following in pairwise(contexts):
        if _TERMINATOR.search(current.text):
            first_cue_index = current.cue_index
        voice = _find_voice(current.markup) or voice
        is_new_cue = following.cue_index != current.cue_index
        markup = _TAG.sub("", following.markup)
        may_start_sentence = is_new_cue and (cues[following.cue_index].follows_pause or not is_punctuated)
        may_start_sentence |= bool(re.search(ELLIPSIS, markup))
        if (
            following.is_interrupted
            or _SPEAKER_OR_SOUND.search(markup)
            or _find_voice(following.markup) not in (None, voice)
            or (may_start_sentence and not _TAG.sub("", following.text)[:1].islower())
            or (is_new_cue and following.cue_index - first_cue_index >= _MAX_CUES_PER_SENTENCE)
        ):
            first_cue_index = following.cue_index
            yield "\n\n"
        else:
            yield "" if is_unspaced(current.text[-1:]) and is_unspaced(following.text) else " "
    yield ""


def _find_voice(markup: str) -> str | None:
    return next(reversed(re.findall(r"<v[ .][^<>]*+>", markup)), None)


def _join_pieces(pieces: list[str]) -> str:
    return "".join(piece if is_unspaced(piece[-1]) else f"{piece} " for piece in pieces if piece).strip()


def _write_cue(lines: list[Line], texts: Iterator[str | None], output: list[str]) -> None:
    """Takes one of `texts` for each fragment: its translation, or None if it is unchanged."""
    previous_index = None
    for line in lines:
        written, is_empty = "", bool(line.fragments)
        affixes = [*(fragment.prefix for fragment in line.fragments), line.suffix]
        for fragment, following in zip(line.fragments, affixes[1:], strict=True):
            text = next(texts)
            if text and re.match(ELLIPSIS, following.lstrip()):
                text = text.rstrip(".…")
            written += fragment.prefix + (fragment.text if text is None else text)
            is_empty &= text == ""
        if is_empty and previous_index is not None:  # a blank line would end the cue
            output[previous_index] = output[previous_index].rstrip("\r\n") + written + line.suffix
            output[line.file_index] = ""
        else:
            filler = "…" if is_empty and not re.search(ELLIPSIS, written + line.suffix) else ""
            output[line.file_index], previous_index = written + filler + line.suffix, line.file_index
