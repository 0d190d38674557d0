"""Infers the delimiter and the quoting of a CSV or TSV file."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from nmt_jax.data.corpus import NotACorpusError
from nmt_jax.data.readers.delimited import CellTooLongError, Dialect, Quoting, read_delimited_rows, resemble_rows
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.header import Row, count_filled_cells, find_header
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

SAMPLE_ROW_COUNT = 1_000
_UNAMBIGUOUS_DELIMITERS = ("\t", "|||")  # these hardly occur in text


@dataclass(frozen=True)
class _Candidate:
    dialect: Dialect
    has_header: bool
    regular_fraction: float  # of the rows, those that have the usual width
    is_punctuation: bool  # the delimiter is mostly followed by a space, or is a decimal separator


def infer_dialect(file: InputFile, request: DirectionRequest, delimiter: str | None) -> Dialect:
    """Returns the dialect that fits the file's first rows, or raises UserError if none does or several do."""
    sample = _read_sample_lines(file)
    if delimiter:
        if not any(delimiter in line for line in sample):
            raise NotACorpusError(f"{file} does not contain the delimiter {delimiter!r}. Check --delimiter.")
        dialect = _evaluate_delimiter(file, sample, delimiter, request).dialect
        return replace(dialect, quoting=Quoting.CONFIRMED) if dialect.quoting is Quoting.ASSUMED else dialect

    has_single_pipes = 2 * sum("|" in line.replace("|||", "") for line in sample) > sum("|" in line for line in sample)
    candidates = [
        _evaluate_delimiter(file, sample, delimiter, request)
        for delimiter in ("\t", "|" if has_single_pipes else "|||", ";", ",")
        if any(delimiter in line for line in sample)
    ]
    candidates = [item for item in candidates if item.has_header] or [
        item for item in candidates if item.regular_fraction >= 0.5
    ]
    # Plain sentences are full of commas, so those need a header or a table's file extension.
    if file.plain_name.suffix not in (".csv", ".tsv"):
        candidates = [
            item
            for item in candidates
            if item.dialect.delimiter != "," or item.has_header or (len(candidates) > 1 and not item.is_punctuation)
        ]
    if not candidates:
        next(read_delimited_rows(file, Dialect(",", Quoting.CONFIRMED)), None)  # raises if the first cell is too long
        raise NotACorpusError(
            f"{file} has no recognizable columns. Give a TSV or .csv file, two aligned text files, or --delimiter."
        )
    return _select_candidate(file, candidates).dialect


def _read_sample_lines(file: InputFile) -> list[str]:
    lines = file.read_lines()
    sample = list(islice(lines, SAMPLE_ROW_COUNT))
    if sum(line.count('"') for line in sample) % 2:  # it ends inside a quoted cell, so add the cell's last line
        sample += islice((line for line in lines if '"' in line), 1)
    return sample


def _select_candidate(file: InputFile, candidates: list[_Candidate]) -> _Candidate:
    min_fraction = 0.9 * max(item.regular_fraction for item in candidates)
    best_fits = [item for item in candidates if item.regular_fraction >= min_fraction]
    if best_fits[0].dialect.delimiter in _UNAMBIGUOUS_DELIMITERS:
        return best_fits[0]
    plausible = [item for item in best_fits if not item.is_punctuation]
    if not plausible:
        # A spaced pipe is not punctuation in prose, and a delimiter without spaces competes even if it fits worse.
        plausible = [item for item in best_fits if item.dialect.delimiter == "|"] or best_fits
        plausible = plausible + [item for item in candidates if not item.is_punctuation]
    if len(plausible) > 1:
        first, second = (repr(item.dialect.delimiter) for item in plausible[:2])
        raise UserError(
            f"{file}: the delimiter is ambiguous, since both {first} and {second} split it into columns.\n"
            f"Add --delimiter {first} or --delimiter {second}, or a header row that labels the source and the target."
        )
    return plausible[0]


def _evaluate_delimiter(file: InputFile, sample: list[str], delimiter: str, request: DirectionRequest) -> _Candidate:
    quotings = [Quoting.NONE] if len(delimiter) > 1 or delimiter in "\t|" else []
    quotings += [Quoting.CONFIRMED] if len(delimiter) == 1 else []
    fits = [_fit_rows(file, Dialect(delimiter, quoting)) for quoting in quotings]
    regular_fraction, width, rows = max(fits, key=lambda fit: fit[0])

    unquoted_text, escaped = re.sub(r'"[^"]*"', '""', "".join(sample)), re.escape(delimiter)
    delimiter_count = unquoted_text.count(delimiter)
    punctuation_count = len(re.findall(rf'{escaped} (?!")|(?<=\d),(?=\d)(?<={escaped})', unquoted_text))
    dialect = Dialect(delimiter, Quoting.NONE, width, 2 * unquoted_text.count(f"{delimiter} ") > delimiter_count)
    return _Candidate(
        replace(dialect, quoting=_infer_quoting(sample, dialect)),
        has_header=regular_fraction >= 0.25 and find_header(rows, request) is not None,
        regular_fraction=regular_fraction,
        is_punctuation=2 * punctuation_count >= delimiter_count,
    )


def _fit_rows(file: InputFile, dialect: Dialect) -> tuple[float, int, list[Row]]:
    """Returns the fraction of regular rows, their usual width, and the sampled rows."""
    rows: list[Row] = []
    with suppress(CellTooLongError):  # reported when the pairs are read, if this is the right dialect
        rows.extend(islice(read_delimited_rows(file, dialect), SAMPLE_ROW_COUNT))
    width_counts = Counter(len(row) for row in rows if count_filled_cells(row))
    width = max(width_counts, key=lambda width: (width > 1, width_counts[width], width), default=1)
    if dialect.delimiter in _UNAMBIGUOUS_DELIMITERS:
        regular_count = width_counts.total() - width_counts[1]
    else:
        regular_count = width_counts[width] if width > 1 else 0
    return regular_count / max(1, width_counts.total()), width, rows


def _infer_quoting(sample: list[str], dialect: Dialect) -> Quoting:
    delimiter = dialect.delimiter
    if len(delimiter) > 1:
        return Quoting.NONE
    if delimiter in "\t|":  # such files are mostly joined lines, unless the writer quoted all text
        cells = [cell.strip() for line in sample if delimiter in line for cell in line.split(delimiter)]
        is_quoted = [cell[0] == '"' == cell[-1] for cell in cells if '"' in cell or any(map(str.isalpha, cell))]
        return Quoting.CONFIRMED if len(is_quoted) > 1 and sum(is_quoted) >= 0.9 * len(is_quoted) else Quoting.AS_NEEDED

    escaped = re.escape(delimiter)
    cell_pattern = rf'(?: *+"(?:[^"]++|"")*+" *+|[^"{escaped}\n]*+)'
    record_pattern = rf"(?P<well_formed>{cell_pattern}(?:{escaped}{cell_pattern})*+\r?(?:\n|\Z))|.*\n?"
    well_formed_count = malformed_count = 0
    is_confirmed = False
    for record in re.finditer(record_pattern, "".join(sample)):
        if not record["well_formed"]:
            malformed_count += '"' in record[0]
        elif '"' in record[0]:
            well_formed_count += 1
            is_confirmed |= not resemble_rows(record[0].rstrip("\n").split("\n"), dialect)
    if malformed_count > well_formed_count:
        return Quoting.AS_NEEDED
    return Quoting.CONFIRMED if is_confirmed else Quoting.ASSUMED
