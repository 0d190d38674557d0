"""Translate a sentence, lines of text, a document or a directory.

By default it reads stdin and writes stdout, one line out for each line in.
"""

import argparse
import atexit
import contextlib
import dataclasses
import gc
import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING

from nmt_jax.cli.arguments import add_search_arguments, add_translator_arguments, load_translator
from nmt_jax.cli.decode_paths import check_is_no_model_file, check_paths
from nmt_jax.documents.extensions import check_file_formats, is_document
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.options import Options

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Translator
    from nmt_jax.project import Pretranslator, SegmentResult
    from nmt_jax.project.results import Report

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--sentence", metavar="TEXT")
    source.add_argument(
        "--input",
        type=Path,
        metavar="PATH",
        help="a directory, text, subtitles, .po, XLIFF, Markdown, HTML, JSON, YAML, strings.xml, .strings or .docx",
    )
    parser.add_argument(
        "--output", type=Path, metavar="PATH", help="a directory if --input is one; a second run updates it"
    )
    add_translator_arguments(parser)
    add_search_arguments(parser)
    parser.add_argument(
        "--memory",
        action="append",
        default=[],
        metavar="PATH",
        help="approved translations to reuse: a bilingual file, a directory or a zip; the flag may be repeated",
    )
    parser.add_argument("--glossary", metavar="FILE", help="one bilingual file of terms that the translation must use")
    parser.add_argument(
        "--protect", action="append", metavar="REGEX", help="copy each match unchanged; the flag may be repeated"
    )
    parser.add_argument("--length-penalty", type=float, metavar="X", help="default 1; 0 favors short output")
    parser.add_argument("--no-prune", dest="prune", action="store_false", help="turn off threshold pruning of the beam")
    parser.add_argument("--ensemble", nargs="+", default=[], metavar="MODEL", help="more models with the same tokens")

    output = parser.add_argument_group("output")
    output.add_argument("--review", type=Path, metavar="FILE", help="the segments, worst first, as .html or .csv")
    output.add_argument(
        "--jsonl", action="store_true", help="a JSON object for each line or segment, with its origin and confidence"
    )
    output.add_argument("--n-best", type=int, metavar="N", help="as --jsonl, with a list of up to N translations")
    output.add_argument(
        "--attention", type=Path, metavar="FILE", help="plot the attention of --sentence: png, svg, pdf"
    )

    sampling = parser.add_argument_group("sampling", "Any of the first three samples a translation.")
    sampling.add_argument("--temperature", type=float, metavar="X", help="1 is the model's own distribution")
    sampling.add_argument("--top-k", type=int, metavar="N", help="sample among the N most probable tokens")
    sampling.add_argument("--top-p", type=float, metavar="X", help="or among the fewest with this total probability")
    sampling.add_argument("--mbr", type=int, metavar="N", help="minimum Bayes risk decoding with N samples, by chrF")
    sampling.add_argument("--seed", type=int, metavar="N", help="default 0")


def run(arguments: argparse.Namespace) -> None:
    _check_arguments(arguments)
    fields = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Options)}
    options = Options(**{name: value for name, value in fields.items() if value is not None})

    # Importing and tracing create many long-lived objects, and collecting among them takes a third of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    from nmt_jax.inference.glossary import Glossary
    from nmt_jax.project import Pretranslator, TranslationMemory
    from nmt_jax.project.results import Report

    translator = load_translator(arguments, arguments.model, *arguments.ensemble)
    if arguments.output:
        check_is_no_model_file(arguments.output, [translator.directory, arguments.model, *arguments.ensemble])
    glossary = _read_pairs(Glossary.read, "--glossary", arguments.glossary, translator)
    memory = _read_pairs(TranslationMemory.read, "--memory", arguments.memory, translator)
    pretranslator = Pretranslator(translator, memory, glossary=glossary, **vars(options))
    report = Report(keeps_results=bool(arguments.review))
    source, error_message = arguments.input, None
    if source and source.is_dir():
        error_message = _decode_directory(arguments, pretranslator, report)
    elif source and is_document(source):
        _decode_document(arguments, pretranslator, report)
    else:
        _decode_lines(arguments, pretranslator, report)
    report.log_summary(includes_origins=bool(memory or (source and (source.is_dir() or is_document(source)))))
    if arguments.review:
        from nmt_jax.project import write_review

        write_review(report.results, arguments.review, memory)
    if error_message:
        raise UserError(error_message)


def _decode_lines(arguments: argparse.Namespace, pretranslator: "Pretranslator", report: "Report") -> None:
    as_json = _is_json_output(arguments)

    def translate_lines(lines: list[str]) -> list[str]:
        if arguments.n_best is None:
            results = pretranslator.translate_lines(lines)
        else:
            results = pretranslator.translate_n_best(lines, arguments.n_best)
        for line_number, result in enumerate(results, report.origin_counts.total() + 1):
            result.line_number = line_number
        report.add_results(results)
        return [result.format_json() if as_json else result.translation for result in results]

    with _open_output(arguments.output) as sink:
        if arguments.sentence is None:
            from nmt_jax.inference.streaming import translate_stream

            with arguments.input.open("rb") if arguments.input else contextlib.nullcontext(sys.stdin.buffer) as stream:
                translate_stream(stream, sink, translate_lines, arguments.encoding)
            return
        [line] = translate_lines([arguments.sentence])
        if arguments.attention:
            from nmt_jax.evaluation.plots import draw_attention

            translation = json.loads(line)["translation"] if as_json else line
            draw_attention(pretranslator.translator.align(arguments.sentence, translation), arguments.attention)
        sink.write(f"{line}\n".encode())


def _decode_document(arguments: argparse.Namespace, pretranslator: "Pretranslator", report: "Report") -> None:
    translated = pretranslator.translate_file(arguments.input, arguments.encoding)
    report.add_results(translated.results)
    writes_document = _writes_document(arguments)
    if writes_document:
        with _open_output(arguments.output) as sink:
            sink.write(translated.content)
    if arguments.jsonl:
        _write_json_lines(translated.results, None if writes_document else arguments.output)


def _decode_directory(arguments: argparse.Namespace, pretranslator: "Pretranslator", report: "Report") -> str | None:
    """Returns the error message, if the run has failed."""
    from nmt_jax.project import translate_directory

    exclude = filter(None, [arguments.review, arguments.glossary, *arguments.memory])
    run = translate_directory(
        pretranslator, arguments.input, arguments.output, encoding=arguments.encoding, exclude=exclude
    )
    report.add_results(run.results)
    if arguments.jsonl:
        _write_json_lines(run.results, None)
    counts = map(len, (run.written, run.unchanged, run.skipped, run.failed))
    logger.info("Files: {:,} written, {:,} unchanged, {:,} skipped, {:,} failed".format(*counts))
    if run.failed:
        return f"Not translated, for the reasons above: {', '.join(map(str, run.failed))}"
    return None if run.written or run.unchanged else f"{arguments.input} has no file to translate. Check --input."


def _write_json_lines(results: list["SegmentResult"], path: Path | None) -> None:
    with _open_output(path) as sink:
        sink.writelines(f"{result.format_json()}\n".encode(errors="backslashreplace") for result in results)


def _open_output(path: Path | None) -> contextlib.AbstractContextManager[IO[bytes]]:
    return open_atomic_file(path) if path else contextlib.nullcontext(sys.stdout.buffer)


def _read_pairs[T](
    read: Callable[..., T], flag: str, paths: str | list[str] | None, translator: "Translator"
) -> T | None:
    try:
        return read(paths, translator.source_lang, translator.target_lang) if paths else None
    except UserError as error:
        if "--encoding" not in str(error):
            raise
        cause = str(error).partition(". ")[0]
        raise UserError(f"{cause}. Save the {flag} file as UTF-8: --encoding is only for the input.") from None


def _is_json_output(arguments: argparse.Namespace) -> bool:
    return bool(arguments.jsonl or arguments.n_best is not None)


def _writes_document(arguments: argparse.Namespace) -> bool:
    """With --jsonl, the translated document is written only to an --output that is not JSON Lines."""
    output = arguments.output
    return not arguments.jsonl or bool(output and output.suffix.lower() not in (".jsonl", ".ndjson"))


def _check_arguments(arguments: argparse.Namespace) -> None:
    check_paths(arguments)
    source = arguments.input
    if arguments.sentence is not None:
        try:
            arguments.sentence.encode()
        except UnicodeError:
            raise UserError("--sentence is not valid in this terminal's encoding. Set the terminal to UTF-8.") from None
    if source and arguments.n_best is not None and (source.is_dir() or is_document(source)):
        raise UserError("--n-best is only for plain text. For a document or a directory, use --jsonl.")
    if not (source and source.is_dir()):
        is_json_of_document = source and is_document(source) and not _writes_document(arguments)
        check_file_formats(
            None if is_json_of_document else source, arguments.output, json_lines=_is_json_output(arguments)
        )
    if arguments.attention:
        if arguments.sentence is None:
            raise UserError("--attention plots one sentence. Give it with --sentence.")
        from nmt_jax.evaluation.plots import check_plot_path

        check_plot_path(arguments.attention)
