"""Show a corpus's pairs as they are read, and report what cleaning would drop.

The pairs go to stdout as JSON Lines, before any filtering. The report goes to stderr.
"""

import argparse
import json
import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt_jax.cli.arguments import CORPUS_HELP, add_encoding_argument, add_table_arguments
from nmt_jax.file_io.atomic_write import remove_on_exit

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=CORPUS_HELP)
    parser.add_argument("--source-lang", metavar="LANGUAGE", help="the language or column to translate from")
    parser.add_argument("--target-lang", metavar="LANGUAGE", help="the language or column to translate into")
    add_encoding_argument(parser)
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from nmt_jax.data.cleaning import clean_pairs, format_length_report, format_report
    from nmt_jax.data.pair_features import compute_features
    from nmt_jax.data.readers import open_corpus
    from nmt_jax.data.spool import spool_pairs

    corpus = open_corpus(
        arguments.files,
        arguments.source_lang,
        arguments.target_lang,
        encoding=arguments.encoding,
        delimiter=arguments.delimiter,
        header=arguments.header,
        columns=arguments.columns or (),
    )
    spool_directory = Path(tempfile.mkdtemp(prefix="nmt-jax-"))
    with remove_on_exit(spool_directory):
        spool, features = spool_pairs(_print_pairs(corpus.read()), spool_directory)
        sys.stdout.flush()
        cleaning = clean_pairs(features, evaluation_features=compute_features([]))
        logger.info("%s", format_report(corpus.name, spool, cleaning.reasons))
    if len(features):
        logger.info("%s", format_length_report(features))
    if cleaning.warning:
        logger.info("Warning: %s", cleaning.warning)
    if cleaning.error:
        logger.info("Training would stop here, unless data.force is set: %s", cleaning.error)


def _print_pairs(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Passes the pairs through, and prints each as a line of JSON."""
    encode_string = json.JSONEncoder(ensure_ascii=False).encode
    for source, target in pairs:
        line = f'{{"source": {encode_string(source)}, "target": {encode_string(target)}}}\n'
        # JSON allows these characters unescaped, but many programs treat them as line terminators.
        line = line.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029").replace("\x85", r"\u0085")
        sys.stdout.buffer.write(line.encode())  # UTF-8 in any locale
        yield source, target
