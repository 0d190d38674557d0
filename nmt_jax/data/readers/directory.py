"""Reads the files of a directory tree or a zip archive as one corpus."""

import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from nmt_jax.data.corpus import Corpus, NotACorpusError, concatenate_corpora
from nmt_jax.data.readers.aligned import infer_side, open_aligned
from nmt_jax.data.readers.catalogues import SkippedFiles, open_catalogues
from nmt_jax.data.readers.direction import CorpusSide, DirectionRequest, choose_direction, parse_language_pair
from nmt_jax.data.readers.formats import (
    BILINGUAL_EXTENSIONS,
    CATALOGUE_EXTENSIONS,
    UNSUPPORTED_EXTENSIONS,
    check_corpus_file,
    open_bilingual_file,
)
from nmt_jax.data.readers.layout import LayoutOverrides
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.text.languages import get_language_code, get_language_tag, parse_language_label

logger = logging.getLogger(__name__)

_MAX_LISTED_FILES = 10  # for each reason to skip
_SIDE_LABELS = {"src": 0, "source": 0, "tgt": 1, "trg": 1, "target": 1}


def open_directory(
    name: str, files: Sequence[InputFile], request: DirectionRequest, overrides: LayoutOverrides
) -> Corpus:
    """Concatenates the corpora among `files` that have the requested languages, and logs the skipped files.

    A corpus file that is corrupt or ambiguous raises UserError, so that no data is dropped unnoticed.
    """
    skipped: SkippedFiles = defaultdict(list)
    corpora: list[Corpus] = []

    def add_corpus(inputs: Sequence[InputFile], open_inputs: Callable[[], Corpus]) -> None:
        try:
            corpus = open_inputs()
        except NotACorpusError as error:
            cause = re.split(r"\.(?:\s|$)", str(error).rpartition(str(inputs[-1]))[2])[0]
            skipped[cause.lstrip(": ")].extend(inputs)
            return
        if corpus.is_compatible(*(get_language_tag(item or "") for item in (request.source, request.target))):
            corpora.append(corpus)
        else:  # such as zh-CN for zh-TW
            skipped["other languages"].extend(inputs)

    text_files = [file for file in files if file.plain_name.suffix not in BILINGUAL_EXTENSIONS | UNSUPPORTED_EXTENSIONS]
    labelled_files = [file for file in text_files if infer_side(file).language]
    if files[0].member and len(labelled_files) == 2:  # as OPUS packs a corpus, beside its metadata
        skipped["beside the archive's aligned pair"] = [file for file in files if file not in labelled_files]
        corpora.append(_open_aligned_group(labelled_files, request))
    else:
        groups = _group_aligned_files(text_files)
        for group in groups:
            add_corpus(list(group), partial(_open_language_group, group, request))
        catalogues = [file for file in files if file.plain_name.suffix in CATALOGUE_EXTENSIONS]
        corpora += open_catalogues(name, catalogues, request, skipped)
        handled_files = {*catalogues, *(file for group in groups for file in group)}
        for file in (file for file in files if file not in handled_files):
            if file.plain_name.suffix not in BILINGUAL_EXTENSIONS | {".txt"}:
                skipped["not a corpus format, or no aligned file"].append(file)
            elif _names_other_languages(file, request):
                skipped["other languages"].append(file)
            else:
                add_corpus([file], partial(open_bilingual_file, file, request, overrides))

    _log_skipped_files(name, skipped)
    if not corpora:
        languages = " and ".join(filter(None, (request.source, request.target)))
        raise NotACorpusError(
            f"{name} has no corpus{f' in {languages}' if languages else ''}. Check the path and languages."
        )
    return concatenate_corpora(corpora, name)


def _group_aligned_files(files: Sequence[InputFile]) -> list[dict[InputFile, str]]:
    """Groups files whose paths differ only in a language or in src and tgt, and maps each file to that label."""
    groups: dict[tuple[str, ...], dict[InputFile, str]] = defaultdict(dict)
    for file in itertools.filterfalse(_is_delimited_text, files):
        # A region belongs to the label, as in train.pt-BR.
        words = re.split(r"([^\W_]+(?:[-_](?:[A-Z]{2}|Han[st])(?![^\W_]))?)", str(file))
        is_text = file.plain_name.suffix in (".txt", ".tok") or infer_side(file).language
        for index, word in enumerate(words):
            is_side_label = word.lower() in _SIDE_LABELS and (is_text or index == len(words) - 2)
            if is_side_label or (is_text and index % 2 and parse_language_label(word)):
                groups[*words[:index], "*", *words[index + 1 :]][file] = word
    # In en-fr.fr and en-de.fr, the label furthest to the right is the file's language.
    grouped_files: set[InputFile] = set()
    selected_groups = []
    for pattern, group in sorted(groups.items(), key=lambda item: item[0][::-1].index("*")):
        if len(group) > 1 and grouped_files.isdisjoint(group):
            grouped_files.update(group)
            selected_groups.append((pattern, group))
    return [group for _, group in sorted(selected_groups, key=lambda item: item[0])]


def _is_delimited_text(file: InputFile) -> bool:
    """Whether a file such as fra.txt holds pairs itself, rather than one side of them."""
    if file.plain_name.suffix != ".txt":
        return False
    with file.open() as stream:
        first_line = stream.readline(10_000)
    return b"\t" in first_line or b"|||" in first_line


def _open_language_group(labels: dict[InputFile, str], request: DirectionRequest) -> Corpus:
    """Opens the two requested languages of a group of aligned files."""
    files = sorted(labels, key=lambda file: _SIDE_LABELS.get(labels[file].lower(), 0))
    sides = [CorpusSide(labels[file], parse_language_label(labels[file])) for file in files]
    direction = choose_direction(str(files[-1]), sides, replace(request, is_quiet=True), "")
    corpus = _open_aligned_group([files[direction.source], files[direction.target]], request)
    return replace(direction, name=corpus.name).build_corpus(lambda _: corpus.read())


def _open_aligned_group(files: Sequence[InputFile], request: DirectionRequest) -> Corpus:
    for file in files:
        check_corpus_file(file)
    return open_aligned(files[0], files[1], request)


def _names_other_languages(file: InputFile, request: DirectionRequest) -> bool:
    """Whether a name such as es-en.tsv excludes the request. A table without a header has no other label."""
    named = set(parse_language_pair(file.plain_name.name))
    requested = {get_language_code(language) for language in (request.source, request.target) if language}
    return bool(named) and not requested - {None} <= named


def _log_skipped_files(name: str, skipped: SkippedFiles) -> None:
    for reason, files in skipped.items():
        if files:
            paths = [str(file).removeprefix(name).lstrip("/") for file in files[:_MAX_LISTED_FILES]]
            remainder = f" and {len(files) - len(paths):,} more" if len(files) > len(paths) else ""
            logger.info(f"{name}: skipped {len(files):,} file(s) ({reason}): {', '.join(paths)}{remainder}")
