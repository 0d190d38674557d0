"""What the safeguards keep, and what they cost in BLEU and time.

    NMT_JAX_DATA=DIRECTORY python benchmarks/safeguards.py --model bundled
    NMT_JAX_DATA=DIRECTORY python benchmarks/safeguards.py --model google-t5/t5-small --target-lang fr --lines 100

Each corpus that has the model's source language is used, and so is the English Python documentation, for its markup.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import sacrebleu
from measuring import get_data_directory, read_lines

from nmt_jax import Translator
from nmt_jax.data.readers import open_corpus
from nmt_jax.safeguards import Candidate
from nmt_jax.safeguards.items import find_items, replace_items
from nmt_jax.safeguards.numbers import count_spelled_values
from nmt_jax.safeguards.plain import is_plain_sentence

ALIGNED_CORPORA = {"Tatoeba": "tatoeba-fr-en/test", "ntrex": "ntrex/news", "Multi30k": "multi30k/raw/test"}
# The word that changes keeps the repeated parts from being translated only once.
LONG_LINE_TEMPLATES = {
    "sentences": "Le chat n{} dort ici. ",
    "one sentence": "le chat n{} dort ici, ",
    "markup": "Voir <b>%s</b> et n{} 😀 sur https://a.example. ",
}

type Corpus = tuple[list[str], list[str] | None]  # sources and references


def load_corpora(translator: Translator, max_lines: int) -> dict[str, Corpus]:
    directory, languages = get_data_directory(), (translator.source_lang, translator.target_lang)
    corpora: dict[str, Corpus] = {}
    for name, stem in ALIGNED_CORPORA.items():
        source, target = (directory / f"{stem}.{language}" for language in languages)
        if source.exists():
            corpora[name] = read_lines(source), read_lines(target) if target.exists() else None
    tico = list(open_corpus([str(directory / "formats/tico19.en-fr.tmx")], "en", "fr").read())
    sides = {"en": [english for english, _ in tico], "fr": [french for _, french in tico]}
    corpora["TICO-19"] = sides[languages[0]], sides.get(languages[1])
    documentation = open_corpus([str(directory / "python-docs-en-zh/en-zh.tsv.gz")], None, None).read()
    corpora["Python docs"] = [english for english, _ in documentation], None
    return {
        name: tuple(side and side[:: -(-len(side) // max_lines)] for side in corpus) for name, corpus in corpora.items()
    }


def count_kept(translator: Translator, sources: list[str], translations: list[str]) -> tuple[int, int]:
    """How many items and short numbers the unmasked translations contain, and how many the sources do."""
    kept_count = total_count = 0
    for source, translation in zip(sources, translations, strict=True):
        items = find_items(source, translator.create_profile())
        expected = Counter(item.replacement or source[item.start : item.end] for item in items)
        kept_count += sum(min(count, translation.count(text)) for text, count in expected.items())
        values = Counter(map(int, re.findall(r"\d+", replace_items(source, items, " " * len(items)))))
        del values[0]  # 5:00 may be 5 o'clock
        found = Counter(map(int, re.findall(r"\d+", translation)))
        found += Counter(int(hour) + 12 for hour in re.findall(r"(\d+)(?::\d\d| ?p\.?m)", translation))
        found += Counter(int(hour) - 12 for hour in re.findall(r"(\d+) ?(?:h|Uhr)", translation))
        found += Counter(map(int, count_spelled_values(translation, translator.target_lang).elements()))
        kept_count += (values & found).total()
        total_count += expected.total() + values.total()
    return kept_count, total_count


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def report_quality(translator: Translator, corpora: dict[str, Corpus]) -> None:
    for name, (sources, references) in corpora.items():
        results = translator.translate_detailed(sources)
        outputs = {"raw": translator.translate(sources, raw=True), "safeguards": [result.text for result in results]}
        print(f"{name}, {len(sources):,} lines")
        for label, translations in outputs.items():
            kept_count, total_count = count_kept(translator, sources, translations)
            bleu = f", BLEU {sacrebleu.corpus_bleu(translations, [references]).score:.2f}" if references else ""
            print(f"  {label:11}{kept_count:,} of {total_count:,} items and values kept{bleu}")
        failures = Counter(str(check) for result in results for check in result.failed_checks)
        print(
            f"  reported: {sum(bool(result.failed_checks) for result in results)} lines, {dict(failures)}", flush=True
        )


def report_cost(translator: Translator, corpora: dict[str, Corpus]) -> None:
    cases = {name: sources for name, (sources, _) in corpora.items()}
    if "Tatoeba" in cases:
        cases = {"Tatoeba's plain sentences": list(filter(is_plain_sentence, cases["Tatoeba"])), **cases}
    for name, sources in cases.items():
        runs = [partial(translator.translate, sources, raw=raw) for raw in (True, False)]
        # Interleaved, so that drift affects both. The minimum excludes the first round's compilation.
        rounds = [list(map(measure_seconds, runs)) for _ in range(4)]
        raw_seconds, seconds = map(min, zip(*rounds, strict=True))
        raw_tokens, tokens = (sum(map(len, translator.tokenizer.encode_targets(run()))) for run in runs)
        ratio = seconds / raw_seconds
        print(
            f"{name}, {len(sources):,} lines: raw {raw_seconds:.3f} s, safeguards {seconds:.3f} s, {ratio - 1:+.1%}, "
            f"{ratio * raw_tokens / tokens - 1:+.1%} per output token",
            flush=True,
        )


def report_scaling(translator: Translator, _: dict[str, Corpus]) -> None:
    def copy_sources(_: object, queries: list) -> list[list[Candidate]]:
        return [[Candidate(query.text, 0.0)] for query in queries]

    letters = str.maketrans("0123456789", "ghijklmnop")
    for name, template in LONG_LINE_TEMPLATES.items():
        line = "".join(template.format(f"{index:x}".translate(letters)) for index in range(60_000))
        for length in 100_000, 1_000_000:
            seconds = measure_seconds(partial(translator.translate, line[:length], schedule=copy_sources))
            print(f"one line of {name}, {length:,} characters, without the model: {seconds:.2f} s")


def main() -> None:
    reports = {"quality": report_quality, "cost": report_cost, "scaling": report_scaling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--source-lang")
    parser.add_argument("--target-lang")
    parser.add_argument("--lines", type=int, default=2000, help="the maximum per corpus, evenly spaced")
    parser.add_argument("--corpora", nargs="+", help="default: all")
    parser.add_argument("--reports", nargs="+", choices=reports, default=list(reports))
    arguments = parser.parse_args()
    translator = Translator.load(arguments.model, source_lang=arguments.source_lang, target_lang=arguments.target_lang)
    corpora = load_corpora(translator, arguments.lines)
    for name in arguments.reports:
        reports[name](translator, {corpus: corpora[corpus] for corpus in arguments.corpora or corpora})


if __name__ == "__main__":
    main()
