"""Resolves corpus names: paths, `builtin:NAME/SPLIT`, `data:PATH` and `tfds:NAME/CONFIG`."""

import os
from collections.abc import Sequence
from pathlib import Path

from nmt_jax.data.corpus import Corpus, concatenate_corpora
from nmt_jax.data.readers.aligned import open_aligned
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.directory import open_directory
from nmt_jax.data.readers.formats import BILINGUAL_EXTENSIONS, check_corpus_file, open_bilingual_file
from nmt_jax.data.readers.layout import LayoutOverrides
from nmt_jax.data.readers.tfds import open_tfds
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import find_files


def open_corpus(
    names: Sequence[str] | Sequence[Sequence[str]],
    source_lang: str | None = None,
    target_lang: str | None = None,
    *,
    encoding: str | None = None,
    of_model: bool = False,
    needs_labels: bool = False,
    keeps_codes: bool = False,
    delimiter: str | None = None,
    header: bool | None = None,
    columns: Sequence[int] = (),
) -> Corpus:
    """Opens a corpus and logs its direction.

    Args:
        names: Two aligned text files, or any number of bilingual files, directories, zip archives and prefixed names.
            A list of such lists, one for each occurrence of a repeated flag, is their concatenation.
        source_lang: The source's language or column label.
        target_lang: The target's language or column label.
        encoding: The encoding of text files that have no byte-order mark.
        of_model: Whether the languages are a model's or the training corpus's. If so, they cannot override a file name.
        needs_labels: Whether the files must name their languages, by a header or a name such as es-en.tsv.
        keeps_codes: Whether TMX and XLIFF segments retain their inline codes, and gettext entries their context.
        delimiter: Overrides a table's inferred delimiter.
        header: Overrides whether a table has a header row.
        columns: Overrides a table's source and target columns, counted from 1.
    """
    request = DirectionRequest(source_lang, target_lang, of_model, needs_labels=needs_labels, keeps_codes=keeps_codes)
    overrides = LayoutOverrides(delimiter, header, columns)
    groups = [name for name in names if isinstance(name, list | tuple)] or [list(map(str, names))]
    if not all(groups):
        raise UserError("The list of corpus files is empty. Give at least one path.")
    return concatenate_corpora(
        [corpus for group in groups for corpus in _open_group(group, request, overrides, encoding)]
    )


def resolve_data_path(name: str) -> str:
    """Resolves `data:PATH` against the NMT_JAX_DATA directory, and returns any other name unchanged."""
    if not name.startswith("data:"):
        return name
    if not (directory := os.environ.get("NMT_JAX_DATA")):
        raise UserError(
            f"{name} is relative to the directory in NMT_JAX_DATA, which is not set. "
            "Set that variable, or give the path of your own corpus."
        )
    return str(Path(directory, name.removeprefix("data:")))


def _open_group(
    names: Sequence[str], request: DirectionRequest, overrides: LayoutOverrides, encoding: str | None
) -> list[Corpus]:
    names = [resolve_data_path(name) for name in names]
    files_by_name = {name: find_files(name, encoding) for name in names if not name.startswith(("builtin:", "tfds:"))}
    single_files = [
        files[0] for name in names if len(files := files_by_name.get(name, [])) == 1 and not _is_directory(name)
    ]
    text_files = [file for file in single_files if file.plain_name.suffix not in BILINGUAL_EXTENSIONS]
    if len(names) == len(text_files) == 2:
        for file in text_files:
            check_corpus_file(file)
        return [open_aligned(text_files[0], text_files[1], request)]
    if len(names) > 1 and text_files:
        check_corpus_file(text_files[0])
        raise UserError(
            f"{text_files[0]} is plain text, which is read alone or with exactly one aligned file. "
            "For several corpora, repeat --train or give their directory."
        )

    def open_name(name: str) -> Corpus:
        if name.startswith("builtin:"):
            from nmt_jax.data.builtin import open_builtin  # imports NumPy

            return open_builtin(name, request.source, request.target)
        if name.startswith("tfds:"):
            return open_tfds(name, request, overrides)
        files = files_by_name[name]
        if files[0] in single_files:
            return open_bilingual_file(files[0], request, overrides)
        return open_directory(name, files, request, overrides)

    return [open_name(name) for name in names]


def _is_directory(name: str) -> bool:
    return Path(name).expanduser().is_dir()
