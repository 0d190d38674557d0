"""How much of the worst fifth of translations, by sentence chrF, is in the least confident fifth. Chance is 20%.

python benchmarks/confidence.py --test test.fr test.en --model bundled
python benchmarks/confidence.py --test news.en news.fr --model google-t5/t5-small --target-lang fr --slice 1000 1900 3
"""

import argparse

import numpy as np
from sacrebleu import CHRF

from nmt_jax import Pretranslator
from nmt_jax.cli.arguments import add_test_arguments, add_translator_arguments, load_translator, read_test_pairs


def find_lowest_fifth(values: list[float]) -> set[int]:
    return set(np.argsort(values, kind="stable")[: len(values) // 5])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_translator_arguments(parser)
    add_test_arguments(parser)
    parser.add_argument("--slice", type=int, nargs=3, default=[None], metavar=("START", "STOP", "STEP"))
    arguments = parser.parse_args()
    translator = load_translator(arguments, arguments.model)
    pairs = read_test_pairs(arguments, translator)[slice(*arguments.slice)]
    results = Pretranslator(translator).translate_lines([source for source, _ in pairs])
    metric = CHRF()
    worst = find_lowest_fifth(
        [metric.sentence_score(item.translation, [pair[1]]).score for item, pair in zip(results, pairs, strict=True)]
    )
    for name in ("confidence", "score"):
        found = worst & find_lowest_fifth([getattr(result, name) for result in results])
        print(f"by {name}: {len(found)} of the worst {len(worst)} of {len(pairs)} ({len(found) / len(worst):.1%})")


if __name__ == "__main__":
    main()
