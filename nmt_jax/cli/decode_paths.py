"""Checks the paths of `decode` before it writes anything, so that no file that it reads is lost."""

import argparse
import contextlib
import os
import sys
from pathlib import Path

from nmt_jax.errors import UserError

_MODEL_FILE_EXTENSIONS = {".bin", ".json", ".model", ".safetensors", ".spm"}


def check_paths(arguments: argparse.Namespace) -> None:
    source, output, review = arguments.input, arguments.output, arguments.review
    if source and not source.exists():
        raise UserError(f"{source} does not exist. Check the path of --input.")
    is_directory = bool(source and source.is_dir())
    if is_directory:
        from nmt_jax.project.directory import check_directories

        if not output:
            raise UserError(f"--input {source} is a directory. Give --output a directory too.")
        check_directories(source, output)
    elif output and output.is_dir():
        raise UserError(f"--output {output} is a directory, but the input is not. Give a file name.")
    if review:
        _check_review(arguments)
    output_file = None if is_directory else output
    for flag, path in ("--output", output_file), ("--attention", arguments.attention), ("--review", review):
        if path and not path.parent.is_dir() and not (is_directory and path.parent.resolve() == output.resolve()):
            raise UserError(f"{path.parent} is not a directory. Create it, or choose another {flag}.")
        if path and path.is_file() and (role := _get_input_role(path, arguments)):
            raise UserError(f"{flag} {path} is the {role}, which would be lost. Choose another file.")


def check_is_no_model_file(output: Path, models: list[str | Path | None]) -> None:
    path = output.resolve()
    for directory in (Path(model).resolve() for model in models if model):
        if path.is_file() and path.is_relative_to(directory):
            in_checkpoint = "checkpoints" in (directory.parent.name, *path.relative_to(directory).parts)
            if in_checkpoint or path.suffix in _MODEL_FILE_EXTENSIONS:
                raise UserError(f"--output {output} is a file of the model, which would be lost. Choose another file.")


def _check_review(arguments: argparse.Namespace) -> None:
    from nmt_jax.project.review import check_review_path, is_review

    source, output, review = arguments.input, arguments.output, arguments.review
    check_review_path(review)
    if review.exists() and not (review.is_file() and (is_review(review) or not review.stat().st_size)):
        raise UserError(f"--review {review} exists and is not a review, so it would be lost. Choose another file.")
    if output and review.resolve().is_relative_to(output.resolve()):
        relative_path = review.resolve().relative_to(output.resolve())
        if relative_path == Path() or (source / relative_path).exists():
            raise UserError(f"--review {review} is also the path of a translation. Choose another file.")


def _get_input_role(path: Path, arguments: argparse.Namespace) -> str | None:
    """Returns "input", "glossary" or "memory" if the command reads the existing file `path` as that, under any name."""
    for role, name in [("glossary", arguments.glossary), *(("memory", name) for name in arguments.memory)]:
        if name:
            corpus = Path(name).expanduser()  # it may be a directory, or a member of a zip archive
            is_same_file = any(item.is_file() and path.samefile(item) for item in (corpus, *corpus.parents))
            if is_same_file or (path != arguments.review and path.resolve().is_relative_to(corpus.resolve())):
                return role
    with contextlib.suppress(OSError, ValueError):  # stdin need not be a file
        source_stat = arguments.input.stat() if arguments.input else os.fstat(sys.stdin.fileno())
        if arguments.sentence is None and os.path.samestat(path.stat(), source_stat):
            return "input"
    return None
