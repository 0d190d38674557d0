"""Decoding speed beside CTranslate2's int8, on the same weights, from text to text.

    python benchmarks/decoding.py [commands] [bundled] [t5] [large] [invariance] [--precision float32]

nmt-jax runs `Translator.translate` under its defaults, safeguards included. CTranslate2 gets the best of several thread
and batch settings. The two sides take turns, and each is credited with its fastest pass.
"""

import argparse
import dataclasses
import functools
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import sentencepiece
from measuring import ROOT, get_data_directory, measure_command, read_lines

type Translate = Callable[[list[str]], list[str]]
CORE_COUNT = len(os.sched_getaffinity(0))
T5_PREFIX = "translate English to French: "


def read_distinct_pairs(corpus: str, source_lang: str = "fr", target_lang: str = "en") -> list[tuple[str, str]]:
    sides = (read_lines(get_data_directory() / f"{corpus}.{language}") for language in (source_lang, target_lang))
    return list(dict(zip(*sides, strict=True)).items())


def export_model(model: object, export_format: str, scratch: Path) -> Path:
    directory = Path(tempfile.mkdtemp(dir=scratch), export_format)
    measure_command(
        sys.executable, "-m", "nmt_jax", "export", "--model", model, "--format", export_format, "--output", directory
    )
    return directory


def make_peers(directory: Path, batch_sizes: list[int], prefix: str = "", **options: object) -> list[Translate]:
    """Returns CTranslate2 at each setting. A batch size of 1 stands for one sentence per call."""
    import ctranslate2

    source, target = (
        sentencepiece.SentencePieceProcessor(str(directory / f"{side}.spm")) for side in ("source", "target")
    )

    def translate(peer: ctranslate2.Translator, batch_size: int, lines: list[str]) -> list[str]:
        tokens = source.encode([prefix + line for line in lines], out_type=str)
        results = peer.translate_batch(tokens, max_batch_size=batch_size, **options)
        return target.decode([result.hypotheses[0] for result in results])

    thread_settings = [(1, 1), (1, CORE_COUNT)] if batch_sizes == [1] else [(CORE_COUNT, 1)]
    peers = [
        ctranslate2.Translator(str(directory), compute_type="int8", inter_threads=workers, intra_threads=threads)
        for workers, threads in thread_settings
    ]
    return [functools.partial(translate, *setting) for setting in itertools.product(peers, batch_sizes)]


def race(
    name: str, native: Translate, peers: list[Translate], pairs: list, pass_count: int, is_single: bool = False
) -> None:
    import sacrebleu

    lines, references = map(list, zip(*pairs, strict=True))
    calls, results = [[line] for line in lines] if is_single else [lines], {}
    for call in calls:  # compiles
        native(call)
    for translate in [native, *peers] * pass_count:
        start = time.perf_counter()
        texts = [text for call in calls for text in translate(call)]
        results[translate] = max(results.get(translate, ()), (len(lines) / (time.perf_counter() - start), texts))
    (rate, texts), (peer_rate, peer_texts) = results.pop(native), max(results.values())
    bleu, peer_bleu = (sacrebleu.corpus_bleu(output, [references]).score for output in (texts, peer_texts))
    print(f"{name}: {rate:,.1f} against {peer_rate:,.1f} sentences/s, {rate / peer_rate:.2f}x;", end=" ")
    print(f"BLEU {bleu:.2f} against {peer_bleu:.2f}", flush=True)


def race_bundled(scratch: Path, precision: str | None) -> None:
    from nmt_jax import Translator

    translate, pairs = Translator.load("bundled", precision).translate, read_distinct_pairs("tatoeba-fr-en/test")
    peers = functools.partial(make_peers, export_model("bundled", "ctranslate2", scratch))
    race("bundled, beam 4", translate, peers([16, 64], beam_size=4), pairs, 3)
    race("bundled, greedy", functools.partial(translate, beam=1), peers([64, 128], beam_size=1), pairs, 3)
    race("bundled, one per call", translate, peers([1], beam_size=4), pairs[:200], 3, is_single=True)


def race_t5(scratch: Path, precision: str | None) -> None:
    from nmt_jax import Translator

    model, pairs = "google-t5/t5-small", read_distinct_pairs("ntrex/news", "en", "fr")[::20]
    translate = Translator.load(model, precision, target_lang="fr").translate
    peers = functools.partial(make_peers, export_model(model, "ctranslate2", scratch), prefix=T5_PREFIX, beam_size=4)
    race("t5-small, beam 4", translate, peers([8, 16]), pairs, 1)
    race("t5-small, one per call", translate, peers([1]), pairs[::5], 1, is_single=True)


def race_large(scratch: Path, precision: str | None) -> None:
    """Random weights of OPUS-MT's size. Both sides generate 24 tokens for each sentence, with no pruning."""
    from nmt_jax import Translator, build_model, load_model
    from nmt_jax.inference.bucketing import LengthPolicy
    from nmt_jax.model.params import init_params
    from nmt_jax.runtime.jax_setup import initialize_jax
    from nmt_jax.storage.export.native import export_native

    initialize_jax()
    saved = load_model("bundled")
    shape = {"encoder_layers": 6, "decoder_layers": 6, "width": 512, "heads": 8, "feed_forward": 2048, "gated": False}
    shape |= {"bias": True, "norm_placement": "after", "final_norm": False}
    config = saved.config.replace({f"model.{name}": value for name, value in shape.items()})
    extra_tokens = [f"<extra{index}>" for index in range(59_514 - len(saved.tokenizer.target))]
    vocabulary = saved.tokenizer.target.add_tokens(extra_tokens)
    tokenizer = dataclasses.replace(saved.tokenizer, source=vocabulary, target=vocabulary)
    params = init_params(build_model(config.model, tokenizer), seed=0)
    params["output_bias"][vocabulary.eos_id] = -100
    saved = dataclasses.replace(saved, config=config, tokenizer=tokenizer, params=params)
    export_native(saved, Path(directory := tempfile.mkdtemp(dir=scratch)))
    translator = Translator.load(directory, precision)
    translator.engine.bucketing = dataclasses.replace(
        translator.engine.bucketing, length_policy=LengthPolicy(36, 0, 24)
    )
    pairs = read_distinct_pairs("tatoeba-fr-en/test")
    lengths = map(len, tokenizer.encode_sources([source for source, _ in pairs]))
    pairs = [pair for pair, length in zip(pairs, lengths, strict=True) if 18 <= length <= 28][:48]
    options = {"beam_size": 4, "min_decoding_length": 24, "max_decoding_length": 24}
    peers = make_peers(export_model(directory, "ctranslate2", scratch), [12, 24], **options)
    race("OPUS-MT's size, unpruned", functools.partial(translator.translate, prune=False, raw=True), peers, pairs, 1)


def measure_commands(scratch: Path, precision: str | None) -> None:
    """Whole processes, start-up included."""
    run_python = functools.partial(measure_command, sys.executable, XDG_CACHE_HOME=str(scratch / "cache"))
    decode = [ROOT / "decode.py", "--model", "bundled", *(["--precision", precision] if precision else [])]
    first, *later = (run_python(*decode, "--sentence", "j ai soif .").seconds for _ in range(4))
    import_seconds = min(run_python("-c", "import jax").seconds for _ in range(3))
    print(
        f"decode.py --sentence: {first:.2f} s at first, then {min(later):.2f} s; `import jax`: {import_seconds:.2f} s"
    )

    lines = [source for source, _ in read_distinct_pairs("tatoeba-fr-en/train")]
    (scratch / "lines").write_text("".join(f"{line}\n" for line in lines[:: len(lines) // 20_000][:20_000]))
    cold, warm = (run_python(*decode, "--input", scratch / "lines") for _ in range(2))
    peer = run_python(__file__, "--peer-script", export_model("bundled", "ctranslate2", scratch), scratch / "lines")
    print(f"20,000 lines: {cold.seconds:.1f} s at first, then {warm.seconds:.1f} s; the peer: {peer.seconds:.1f} s")
    print(f"Peak MB: {cold.megabytes:,.0f} at first, then {warm.megabytes:,.0f}; the peer: {peer.megabytes:,.0f}")


def check_invariance(scratch: Path, precision: str | None) -> None:
    from nmt_jax import Translator

    translate = Translator.load("bundled", precision).translate_detailed
    lines = [source for source, _ in read_distinct_pairs("tatoeba-fr-en/train")][::24][:5000]
    count = sum(translate([line]) != [batched] for line, batched in zip(lines, translate(lines), strict=True))
    print(f"{count} of {len(lines):,} lines differ in text or score between a batch and a call of their own")


def main() -> None:
    # Commands come first: a child process's peak memory starts from its parent's.
    parts = {"commands": measure_commands, "bundled": race_bundled, "t5": race_t5, "large": race_large}
    parts["invariance"] = check_invariance
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--precision", help="of nmt-jax")
    parser.add_argument("--peer-script", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer_script:
        directory, path = arguments.peer_script
        print("\n".join(make_peers(directory, [64], beam_size=4)[0](read_lines(path))))
        return
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            parts[name](Path(scratch), arguments.precision)


if __name__ == "__main__":
    main()
