"""The review: a table of segments, worst first, as an HTML page or as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.project.close_matches import CloseMatch, find_close_matches
from nmt_jax.project.memory import TranslationMemory
from nmt_jax.project.results import Origin, SegmentResult, format_origin_counts

type _Row = tuple[SegmentResult, CloseMatch | None]

_CSV_COLUMNS = (
    *("file", "line", "key", "source", "translation", "origin", "confidence", "failed_checks"),
    *("match_score", "match_source", "match_translation", "match_difference"),
)
_DIFFERENCE_FORMATS = {"equal": "{}", "delete": "[-{}-]", "insert": "{{+{}+}}"}
# A spreadsheet that splits at semicolons, tabs or line breaks starts a cell after those too.
_FORMULA_START = re.compile(r"(?:\A|(?<=[;\t\r\n]))(?=[ \"]{0,100}+[=+\-@＝＋－＠])|\A(?=[\t\r\n])")


def check_review_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm", ".csv"):
        raise UserError(f"--review {path} must have the extension .html or .csv.")


def is_review(path: Path) -> bool:
    """Whether the file is an earlier review, which a new one may replace."""
    with path.open("rb") as file:
        head = file.read(1000)
    return b"<title>Translation review</title>" in head or b"match_difference" in head.partition(b"\n")[0]


def write_review(results: Iterable[SegmentResult], path: str | Path, memory: TranslationMemory | None = None) -> None:
    """Writes HTML or CSV, by the extension of `path`. A segment that `memory` did not supply gets its close match."""
    check_review_path(path := Path(path))
    ranked = sorted((result for result in results if any(map(str.isalpha, result.source))), key=_get_rank)
    sources = (result.source for result in ranked if result.origin is not Origin.MEMORY)
    matches = find_close_matches(memory, sources) if memory else {}
    rows = [(result, None if result.origin is Origin.MEMORY else matches.get(result.source)) for result in ranked]
    text = _format_csv(rows) if path.suffix.lower() == ".csv" else _format_html(rows)
    with open_atomic_file(path) as file:
        file.write(text.encode(errors="replace"))


def _get_rank(result: SegmentResult) -> tuple[bool, bool, bool, float]:
    return result.origin is not Origin.FAILED, not result.failed_checks, not result.needs_review, result.confidence


def _format_csv(rows: list[_Row]) -> str:
    output = io.StringIO()
    output.write("\ufeff")  # without a byte-order mark, Excel does not read UTF-8
    writer = csv.writer(output)
    writer.writerow(_CSV_COLUMNS)
    for result, match in rows:
        cells = [result.file, result.line_number or "", result.key, result.source, result.translation, result.origin]
        cells += [f"{result.confidence:.3f}", " ".join(result.failed_checks)]
        if match:
            difference = "".join(_DIFFERENCE_FORMATS[tag].format(text) for tag, text in match.difference)
            cells += [match.similarity, match.source, match.target, difference]
        cells += [""] * (len(_CSV_COLUMNS) - len(cells))
        writer.writerow(_FORMULA_START.sub("'", str(cell)) for cell in cells)
    return output.getvalue()


def _format_html(rows: list[_Row]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmt_jax.project"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    summary = format_origin_counts(Counter(result.origin for result, _ in rows))
    has_matches = any(match for _, match in rows)
    return environment.get_template("review.html").render(rows=rows, summary=summary, has_matches=has_matches)
