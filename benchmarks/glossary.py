"""How many glossary terms appear in the translation, and their effect on BLEU and time.

    NMT_JAX_DATA=DIRECTORY python benchmarks/glossary.py --model bundled
    NMT_JAX_DATA=DIRECTORY python benchmarks/glossary.py --model google-t5/t5-small --target-lang de

The terms for Tatoeba and Multi30k are pairs of rare words that nearly always co-occur in the training set. TICO-19 has
its own glossary. Only sentences that contain a term, and whose reference contains its target, are counted.
"""

import argparse
import itertools
import re
import time
from collections import Counter

import sacrebleu
from measuring import get_data_directory

from nmt_jax import Glossary, Translator
from nmt_jax.data.readers import open_corpus

MIN_DICE_COEFFICIENT, MAX_TERM_FREQUENCY = 0.5, 300

type Pairs = list[tuple[str, str]]


def read_pairs(translator: Translator, *names: str) -> Pairs:
    paths = [str(get_data_directory() / name) for name in names]
    return list(open_corpus(paths, translator.source_lang, translator.target_lang, of_model=True).read())


def extract_words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d]{4,}\b", text.lower()))


def extract_glossary(test_pairs: Pairs, training_pairs: Pairs) -> Glossary:
    candidates = {term for pair in test_pairs for term in itertools.product(*map(extract_words, pair))}
    source_counts, target_counts, joint_counts = Counter(), Counter(), Counter()
    for pair in training_pairs:
        source_words, target_words = map(extract_words, pair)
        source_counts.update(source_words)
        target_counts.update(target_words)
        joint_counts.update(candidates.intersection(itertools.product(source_words, target_words)))
    dice = {term: 2 * count / (source_counts[term[0]] + target_counts[term[1]]) for term, count in joint_counts.items()}
    terms = [term for term in sorted(dice, key=lambda term: (-dice[term], term)) if dice[term] > MIN_DICE_COEFFICIENT]
    # Names and German nouns keep their capital.
    spellings = {word.lower(): word for _, target in test_pairs for word in re.findall(r"(?<=\w )\w+", target)}
    return Glossary(
        (source, spellings.get(target, target))
        for source, target in terms
        if source_counts[source] < MAX_TERM_FREQUENCY
    )


def contains_term(text: str, term: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(term)}(?!\w)", text, re.IGNORECASE))


def report_case(name: str, translator: Translator, pairs: Pairs, glossary: Glossary, max_sentences: int) -> None:
    terms = {source: [match.target for match in glossary.find(source)] for source, _ in pairs}
    pairs = [
        (source, target)
        for source, target in pairs
        if terms[source] and all(contains_term(target, term) for term in terms[source])
    ]
    sources, references = map(list, zip(*pairs[:max_sentences], strict=True))
    for label, options in ("without", {}), ("with", {"glossary": glossary}):
        translator.translate(sources, **options)  # compiles
        start = time.perf_counter()
        texts = translator.translate(sources, **options)
        seconds = time.perf_counter() - start
        present = [
            contains_term(text, term) for source, text in zip(sources, texts, strict=True) for term in terms[source]
        ]
        bleu = sacrebleu.corpus_bleu(texts, [references]).score
        fraction = sum(present) / len(present)
        print(f"{name:9}{label:8}{fraction:7.1%} of {len(present)} terms, BLEU {bleu:.1f}, {seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--source-lang")
    parser.add_argument("--target-lang")
    parser.add_argument("--split", default="test", help="tune on valid")
    parser.add_argument("--sentences", type=int, default=200, help="the maximum per corpus")
    arguments = parser.parse_args()
    translator = Translator.load(arguments.model, source_lang=arguments.source_lang, target_lang=arguments.target_lang)
    languages = translator.source_lang, translator.target_lang
    has_french = "fr" in languages
    name, directory = ("Tatoeba", "tatoeba-fr-en") if has_french else ("Multi30k", "multi30k/raw")
    test_pairs, training_pairs = (
        read_pairs(translator, *(f"{directory}/{split}.{language}" for language in languages))
        for split in (arguments.split, "train")
    )
    report_case(name, translator, test_pairs, extract_glossary(test_pairs, training_pairs), arguments.sentences)
    if has_french:
        glossary = Glossary(read_pairs(translator, "formats/tico19-terms.en-fr.csv"))
        pairs = read_pairs(translator, "formats/tico19.en-fr.tmx")
        report_case("TICO-19", translator, pairs, glossary, arguments.sentences)


if __name__ == "__main__":
    main()
