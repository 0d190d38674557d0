"""Score models and other systems' translations on a test set, and compare them.

Prints BLEU and chrF with confidence intervals and, for a model, loss, token accuracy, speed and the overlap with its
training data. Each system after the first is tested for a significant difference from the first.
"""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt_jax.cli.arguments import (
    add_search_arguments,
    add_test_arguments,
    add_translator_arguments,
    load_translator,
    read_test_pairs,
)
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.file_io.input_files import find_files

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Translator

log = logging.getLogger(__name__)

# The sacreBLEU tokenizers that need no download.
_BLEU_TOKENIZERS = ("13a", "intl", "zh", "char", "ja-mecab", "ko-mecab", "none")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_test_arguments(parser)
    add_translator_arguments(parser)
    add_search_arguments(parser)
    add_argument = parser.add_argument_group("systems and output", conflict_handler="resolve").add_argument
    repeatable: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add_argument("--model", **repeatable, help="as for `decode`; give several to compare them")
    add_argument("--hypotheses", **repeatable, metavar="FILE", help="another system's translations, one per line")
    add_argument("--output", **repeatable, type=Path, metavar="FILE", help="save the translations: one file per model")
    add_argument("--bleu-tokenizer", choices=_BLEU_TOKENIZERS, help="default: chosen by the target language")
    add_argument("--json", action="store_true", help="print one JSON object")
    add_argument("--report", type=Path, metavar="FILE", help="write an HTML page with scores by length and examples")


def run(arguments: argparse.Namespace) -> None:
    # Hypothesis files alone need no model, unless --output asks for its translations.
    model_names = arguments.model or ([None] if arguments.output or not arguments.hypotheses else [])
    if arguments.output and len(arguments.output) != len(model_names):
        raise UserError(f"--output needs one file per model: expected {len(model_names)}, got {len(arguments.output)}.")
    _check_output_paths(arguments)

    from nmt_jax.evaluation import compare_systems
    from nmt_jax.evaluation.report import render_report

    hypotheses = [(name, _read_hypotheses(name, arguments.encoding)) for name in arguments.hypotheses]
    translators = [load_translator(arguments, name) for name in model_names]
    pairs = read_test_pairs(arguments, max(translators, key=lambda model: bool(model.target_lang), default=None))
    models = [(name or _name_default_model(model), model) for name, model in zip(model_names, translators, strict=True)]
    comparison = compare_systems(
        [*models, *hypotheses], pairs, beam=arguments.beam, raw=arguments.raw, bleu_tokenizer=arguments.bleu_tokenizer
    )

    for path, system in zip(arguments.output, comparison.systems, strict=False):
        # A sentence from a table or a translation memory may contain line breaks.
        _write_text(path, "".join(" ".join(text.splitlines()) + "\n" for text in system.scores.translations))
    if arguments.report:
        _write_text(arguments.report, render_report(f"Evaluation on {' and '.join(arguments.test)}", comparison))
    print(json.dumps(comparison.to_dict()) if arguments.json else comparison)


def _check_output_paths(arguments: argparse.Namespace) -> None:
    roles = {Path(name).expanduser().resolve(): "the test set" for name in arguments.test}
    roles |= {Path(name).expanduser().resolve(): "a --hypotheses file" for name in arguments.hypotheses}
    for flag, paths in ("--output", arguments.output), ("--report", filter(None, [arguments.report])):
        for path in paths:
            if path.is_dir() or not path.parent.is_dir():
                raise UserError(f"Cannot write {path}. Give {flag} a file name in an existing directory.")
            output_path = path.resolve()
            for input_path, role in roles.items():
                # An input may be a member of a zip archive, or a directory of files.
                if input_path.is_relative_to(output_path):
                    raise UserError(f"{path} is {role}. Give {flag} another file name.")
                if path.exists() and output_path.is_relative_to(input_path):
                    raise UserError(f"{path} is in {role}. Give {flag} another file name.")
            roles[output_path] = f"already given to {flag}"


def _read_hypotheses(name: str, encoding: str | None) -> list[str]:
    file, *other_files = find_files(name, encoding)
    if other_files:
        raise UserError(f"{name} contains several files. Give --hypotheses one of them, such as {file}.")
    return list(file.read_lines())


def _name_default_model(translator: "Translator") -> str:
    directory = translator.directory
    return str(directory) if directory and not directory.is_absolute() else "the default model"


def _write_text(path: Path, text: str) -> None:
    with open_atomic_file(path) as file:
        file.write(text.encode(errors="replace"))
    log.info(f"Wrote {path}.")
