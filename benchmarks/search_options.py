"""What each way of decoding gains and costs, on the first 500 sentences of Tatoeba's test set.

    python benchmarks/search_options.py --model runs/base [--ensemble MODEL]

The model must be French to English. A time is that of one pass, once compiled.
"""

import argparse
import time

import sacrebleu
from measuring import get_data_directory, read_lines

from nmt_jax import Translator

SENTENCE_COUNT = 500
OPTIONS = {
    "default": {},
    "--beam 1": {"beam": 1},
    "--no-prune": {"prune": False},
    "--n-best 4": {"count": 4},
    "--temperature 1": {"temperature": 1.0},
    "--top-p 0.8": {"top_p": 0.8},
    "--mbr 16": {"mbr": 16},
}


def report_scores(name: str, translator: Translator, count: int = 1, **options: object) -> None:
    """A list is scored by its best member, as the reference judges it."""
    lines, references = (
        read_lines(get_data_directory() / f"tatoeba-fr-en/test.{side}")[:SENTENCE_COUNT] for side in ("fr", "en")
    )
    translator.translate(lines, **options)
    translator.alternatives(lines[:100], count, **options)
    start = time.perf_counter()
    if count == 1:
        lists = [[text] for text in translator.translate(lines, **options)]
    else:
        lists = [[text for text, _ in ranked] for ranked in translator.alternatives(lines, count, **options)]
    seconds = time.perf_counter() - start
    texts = [
        max(texts, key=lambda text: sacrebleu.sentence_chrf(text, [reference]).score)
        for texts, reference in zip(lists, references, strict=True)
    ]
    bleu, chrf = sacrebleu.corpus_bleu(texts, [references]), sacrebleu.corpus_chrf(texts, [references])
    print(f"{name:18}{bleu.score:6.1f}{chrf.score:6.1f}{len(lines) / seconds:13,.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--ensemble", metavar="MODEL", help="a second model with the same vocabulary")
    arguments = parser.parse_args()
    translator = Translator.load(arguments.model)
    print(f"{'':18}{'BLEU':>6}{'chrF':>6}{'sentences/s':>13}")
    for name, options in OPTIONS.items():
        report_scores(name, translator, **options)
    if arguments.ensemble:
        report_scores("the second model", Translator.load(arguments.ensemble))
        report_scores("--ensemble", Translator.load([arguments.model, arguments.ensemble]))


if __name__ == "__main__":
    main()
