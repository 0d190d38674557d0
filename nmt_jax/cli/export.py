"""Write a model on its own, without the optimizer state or the corpus."""

import argparse
import logging
import os
from pathlib import Path

from nmt_jax.cli.arguments import MODEL_HELP, add_language_arguments
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import add_path_to_disk_errors, remove_on_exit

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", nargs="+", action="extend", help=f"{MODEL_HELP}; several checkpoints are averaged")
    add_language_arguments(parser)
    parser.add_argument("--format", choices=["native", "hf", "ctranslate2"], default="native", help="default: native")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new or empty directory")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output.resolve()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{arguments.output} already exists. Give --output a new or empty directory.")

    from nmt_jax.storage.export import average_models, export_ctranslate2, export_huggingface, export_native

    exporters = {"native": export_native, "hf": export_huggingface, "ctranslate2": export_ctranslate2}
    model = average_models(arguments.model or [None]).select_languages(arguments.source_lang, arguments.target_lang)
    output.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = output.with_name(f".export.{os.urandom(4).hex()}.tmp")
    with add_path_to_disk_errors(output), remove_on_exit(staging_directory):
        staging_directory.mkdir()
        exporters[arguments.format](model, staging_directory)
        staging_directory.replace(output)
    if (directions := model.config.tokenizer.directions) and arguments.format != "native":
        log.info(
            f"The model translates {', '.join(directions)}. "
            f"Start each source with its target's token, such as >>{directions[0].partition(':')[2]}<<."
        )
    elif model.tokenizer.is_multilingual and arguments.format != "native":
        log.info("The model is multilingual: in another toolkit, add its language tokens or task prefix yourself.")
    print(arguments.output)
