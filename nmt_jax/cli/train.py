"""Train a model, or resume the run in a directory.

Settings that you do not give are derived from the corpus, the budget and the hardware.
"""

import argparse
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_jax.cli.arguments import CORPUS_HELP, add_encoding_argument, add_table_arguments
from nmt_jax.config.files import apply_overrides, read_config
from nmt_jax.config.schema import Config, Settings, parse_setting
from nmt_jax.errors import UserError
from nmt_jax.storage.run_directory import RunDirectory

if TYPE_CHECKING:
    from nmt_jax.training.loop import TrainingResult

_FLAGS_BY_SECTION = {
    "data": (
        *("train", "valid", "test", "mix", "mix_weights", "source_lang", "target_lang"),
        *("encoding", "delimiter", "header", "columns", "directions", "monolingual"),
    ),
    "optimizer": ("freeze", "lora_rank"),
    "training": ("steps", "epochs", "minutes", "init", "tokenizer", "teacher", "seed"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", help="a config file, or a packaged one's name (default: base; none with --train or --init)")
    add("--train", nargs="+", action="append", metavar="FILE", help=f"{CORPUS_HELP}; may repeat")
    add("--valid", nargs="+", metavar="FILE", help="the validation corpus (default: held out of --train)")
    add("--test", nargs="+", metavar="FILE", help="a corpus to score the finished model on")
    add("--source-lang", metavar="LANGUAGE", help="the language or column to translate from")
    add("--target-lang", metavar="LANGUAGE", help="the language or column to translate into")
    add_encoding_argument(parser)
    add_table_arguments(parser)
    add("--workdir", type=Path, metavar="DIR", help="the run directory (default: runs/<config or corpus name>)")
    add("--steps", type=int, metavar="N", help="the budget, in optimizer steps")
    add("--epochs", type=int, metavar="N", help="the budget, in passes over the corpus")
    add("--minutes", type=float, metavar="M", help="the budget, in wall time from the start to a saved model")
    add("--seed", type=int, metavar="N", help="the seed of the initialization, the batch order and dropout")
    add("--tokenizer", metavar="MODEL", help="reuse this model's tokenizer without its weights, to ensemble with it")
    add("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="change any setting; may repeat")

    add = parser.add_argument_group("for a small corpus").add_argument
    add(
        "--directions",
        nargs="+",
        action="extend",
        metavar="SOURCE:TARGET",
        help="train one model for these directions, such as de:en fr:en; `all` is both ways of every pair in --train",
    )
    add("--monolingual", nargs="+", action="extend", metavar="FILE", help="target-language text to back-translate")
    add("--teacher", metavar="MODEL", help="learn from this model's translations of the sources (distillation)")

    add = parser.add_argument_group("fine-tuning").add_argument
    add("--init", metavar="MODEL", help="start from this model: anything that `decode --model` takes")
    add("--mix", nargs="+", action="append", metavar="FILE", help="a corpus to sample more pairs from; may repeat")
    add(
        "--mix-weight",
        dest="mix_weights",
        type=float,
        action="append",
        metavar="W",
        help="for each --mix in turn, its pairs per pair of --train (default: 1)",
    )
    add("--freeze", nargs="+", choices=["embeddings", "encoder", "decoder"], help="parts that are not updated")
    add("--lora", dest="lora_rank", type=int, metavar="RANK", help="train only low-rank adapters, in far less memory")

    add = parser.add_argument_group("several machines (omit these under SLURM's srun)").add_argument
    add("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    add("--processes", type=int, metavar="N", help="the number of processes")
    add("--process-id", type=int, metavar="I", help="this process's index, from 0")


def run(arguments: argparse.Namespace) -> None:
    settings, workdir = _resolve_settings_and_workdir(arguments)
    process_flags = arguments.coordinator, arguments.processes, arguments.process_id
    if process_flags != (None,) * 3 and (None in process_flags or not 0 <= arguments.process_id < arguments.processes):
        raise UserError("Give --coordinator, --processes N and --process-id (0 to N - 1) together.")

    from nmt_jax.runtime.distributed import DistributedConfig, is_primary_process
    from nmt_jax.training.loop import train

    distributed_config = DistributedConfig(*process_flags) if arguments.coordinator else None
    result = train(settings, workdir, start_time=arguments.started, distributed_config=distributed_config)
    if is_primary_process():
        _print_summary(result)
        command = "python decode.py" if Path(sys.argv[0]).name == "train.py" else "nmt-jax decode"
        languages = " --source-lang ... --target-lang ..." if settings.get("data.directions") else ""
        print(f'Translate with: {command} --model {shlex.quote(str(workdir))}{languages} --sentence "..."')


def _print_summary(result: "TrainingResult") -> None:
    from nmt_jax.training.reporting import format_validation

    progress = result.progress
    print(f"Trained for {progress.step:,} steps, {progress.epochs:.1f} epochs and {progress.seconds / 60:.1f} minutes.")
    if progress.get_initial_validation():
        _print_fine_tuning_comparison(result)
    elif best_row := progress.best():
        print(f"Best validation, at step {progress.best_step:,}: {format_validation(best_row)}")
    elif progress.history:
        loss = progress.history[-1]["train_loss"]
        print(f"Training loss {loss:.3f}. With no validation, the last step is the model.")
    tests = {"Test": result.test} if result.test and not result.initial_test else {}
    for label, test in (tests | {f"Test {name}": test for name, test in result.direction_tests.items()}).items():
        print(
            f"{label}: loss {test.loss:.3f}, accuracy {test.accuracy:.4f}, BLEU {test.bleu:.1f}, chrF {test.chrf:.1f}"
        )


def _print_fine_tuning_comparison(result: "TrainingResult") -> None:
    progress, tests = result.progress, (result.initial_test, result.test)
    validations = progress.get_initial_validation() or {}, progress.best() or {}
    table = {
        "": ["before", "after"],
        "validation loss": [f"{row['valid_loss']:.3f}" for row in validations],
        "validation accuracy": [f"{row['valid_accuracy']:.4f}" for row in validations],
        "validation BLEU (greedy)": [f"{row['valid_bleu']:.1f}" for row in validations],
        "test BLEU": [f"{test.bleu:.1f}" for test in tests if test],
        "test chrF": [f"{test.chrf:.1f}" for test in tests if test],
    }
    for label, cells in table.items():
        if cells:
            print(f"{label:24} {cells[0]:>8} {cells[1]:>8}")
    if progress.best_step:
        print(f"The model is that of step {progress.best_step:,}.")
    else:
        remedy = "Try more steps, more text, or a lower learning rate in another --workdir."
        print(f"No checkpoint beat the initial model, so that remains this run's model. {remedy}")


def _resolve_settings_and_workdir(arguments: argparse.Namespace) -> tuple[Settings, Path]:
    values = {
        f"{section}.{flag}": getattr(arguments, flag) for section, flags in _FLAGS_BY_SECTION.items() for flag in flags
    }
    overrides = {name: value for name, value in values.items() if value is not None}
    if arguments.train and len(arguments.train) == 1:
        overrides["data.train"] = arguments.train[0]
    for assignment in arguments.set:
        overrides |= parse_setting(assignment)
    train_files = Config().replace(overrides).data.train

    is_existing_run = arguments.workdir and RunDirectory(arguments.workdir).config_file.exists()
    config_name = arguments.config or (None if train_files or arguments.init or is_existing_run else "base")
    is_default_config = config_name and not arguments.config
    if is_default_config and arguments.workdir and RunDirectory(arguments.workdir).stages_directory.exists():
        raise UserError(f"{arguments.workdir} stopped before its own training began. Repeat its whole command.")
    settings = apply_overrides(read_config(config_name) if config_name else {}, overrides)
    run_name = _get_corpus_name(train_files[0]) if train_files else Path(config_name or "tuned").stem
    return settings, arguments.workdir or Path("runs", run_name)


def _get_corpus_name(files: str | tuple[str, ...]) -> str:
    """Returns `memory` for `memory.tmx`, and `news` for `news/train.fr`."""
    path = Path(files if isinstance(files, str) else files[0]).resolve()
    name = path.name.split(".")[0]
    return re.sub(r"[^\w-]+", "-", path.parent.name if name == "train" else name) or "corpus"
