"""Print the log-probability of each pair's target, given its source.

It is the natural logarithm, summed over the tokens and EOS, without label smoothing.
"""

import argparse
import itertools

from nmt_jax.cli.arguments import add_test_arguments, add_translator_arguments, load_translator, read_test_pairs

_PAIRS_PER_CHUNK = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_test_arguments(parser)
    add_translator_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    translator = load_translator(arguments, arguments.model)
    for pairs in itertools.batched(read_test_pairs(arguments, translator), _PAIRS_PER_CHUNK):
        for log_probability in translator.score(pairs).log_probability:
            print(f"{log_probability:.6f}")
