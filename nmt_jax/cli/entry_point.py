"""Parses the command line, runs a subcommand, and reports expected errors without a traceback."""

import argparse
import contextlib
import io
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import NoReturn

from nmt_jax.cli import data, decode, evaluate, export, score, serve, train
from nmt_jax.errors import UserError

COMMANDS = {
    module.__name__.rpartition(".")[2]: module for module in (train, decode, evaluate, score, export, serve, data)
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    arguments = _build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with _log_to_stderr():
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader closed the pipe; keep the flush at exit from raising again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="nmt-jax", description="Train and run Transformer translation models.")
    parser.set_defaults(started=time.monotonic())
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = str(module.__doc__).partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=module.__doc__)
        subparser.set_defaults(run=module.run)
        module.add_arguments(subparser)
    return parser


@contextlib.contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("nmt_jax")
    previous = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = previous
