"""The scores on the bundled model's card.

python benchmarks/model_card.py [MODEL]
"""

import sys

import sacrebleu
from measuring import get_data_directory, read_lines

from nmt_jax import Translator
from nmt_jax.text.normalizers import NORMALIZERS

CASES = {
    "Tatoeba": ("tatoeba-fr-en/test", str),
    "Tatoeba, as plain words": ("tatoeba-fr-en/test", NORMALIZERS["plain_words"]),
    "Tatoeba, in capitals": ("tatoeba-fr-en/test", str.upper),
    "news": ("ntrex/news", str),
}


def main() -> None:
    translator = Translator.load(sys.argv[1] if sys.argv[1:] else "bundled")
    print(f"{'':26}{'BLEU':>6}{'uncased':>9}{'chrF':>6}")
    for name, (stem, rewrite) in CASES.items():
        sources, references = (read_lines(get_data_directory() / f"{stem}.{language}") for language in ("fr", "en"))
        texts = translator.translate([rewrite(source) for source in sources])
        cased, uncased = (sacrebleu.corpus_bleu(texts, [references], lowercase=case).score for case in (False, True))
        print(f"{name:26}{cased:6.1f}{uncased:9.1f}{sacrebleu.corpus_chrf(texts, [references]).score:6.1f}")


if __name__ == "__main__":
    main()
