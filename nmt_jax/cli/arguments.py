"""Flags that mean the same in several commands."""

import argparse
from typing import TYPE_CHECKING

from nmt_jax.errors import UserError

if TYPE_CHECKING:
    from nmt_jax.data.corpus import Corpus, Pair
    from nmt_jax.inference.translator import Translator

CORPUS_HELP = (
    "two aligned text files (source first), bilingual files, a directory or zip of them, builtin:NAME/SPLIT, "
    "data:PATH or tfds:NAME/CONFIG"
)
MODEL_HELP = (
    "a run directory, one of its checkpoints, an export, a Hugging Face directory or hub name, or `bundled` "
    "(default: runs/base if it holds a model, else bundled)"
)


def add_translator_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=MODEL_HELP)
    add_language_arguments(parser)
    parser.add_argument(
        "--precision", choices=["float32", "bfloat16", "int8"], help="default: what suits this hardware"
    )
    add_encoding_argument(parser)


def add_language_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source-lang", metavar="LANGUAGE", help="the source language of a multilingual model")
    parser.add_argument("--target-lang", metavar="LANGUAGE", help="the target language of a multilingual model")


def add_encoding_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of text files, such as cp1252 or utf-16 (default: UTF-8)")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("table layout (inferred by default)")
    group.add_argument("--delimiter", metavar="TEXT", help="of CSV and TSV files, such as ',' or tab or '|||'")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    group.add_argument("--columns", nargs=2, type=int, metavar=("SOURCE", "TARGET"), help="column numbers, from 1")


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--beam", type=int, default=4, metavar="N", help="the beam size (default: 4); 1 is greedy")
    parser.add_argument("--raw", action="store_true", help="give each line to the model as it is, with no safeguards")


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", nargs="+", required=True, metavar="FILE", help=CORPUS_HELP)
    add_table_arguments(parser)


def load_translator(arguments: argparse.Namespace, *models: str | None) -> "Translator":
    """Loads `models`, which are an ensemble if there are several.

    A multilingual model takes any language that the flags leave open from the command's `--test` corpus.
    """
    from nmt_jax.inference.translator import Translator

    translator = Translator.load(models, arguments.precision, arguments.target_lang, arguments.source_lang)
    has_languages = translator.source_lang and translator.target_lang
    if "test" in arguments and translator.tokenizer.is_multilingual and not has_languages:
        source_lang, target_lang = _open_test_corpus(arguments, translator).get_languages()
        if target_lang:
            return translator.into(target_lang, source_lang)
    return translator


def read_test_pairs(arguments: argparse.Namespace, translator: "Translator | None") -> list["Pair"]:
    corpus = _open_test_corpus(arguments, translator)
    if not (pairs := list(corpus.read())):
        raise UserError(f"{corpus.name} has no pairs. `nmt-jax data` shows what it holds.")
    return pairs


def _open_test_corpus(arguments: argparse.Namespace, translator: "Translator | None") -> "Corpus":
    """Opens `--test` in the direction of `translator`, or without one in that of the language flags."""
    from nmt_jax.data.readers import open_corpus

    languages = translator or arguments
    return open_corpus(
        arguments.test,
        languages.source_lang,
        languages.target_lang,
        encoding=arguments.encoding,
        delimiter=arguments.delimiter,
        header=arguments.header,
        columns=arguments.columns or (),
        of_model=translator is not None,
    )
