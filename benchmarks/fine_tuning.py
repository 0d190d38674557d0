"""t5-small beside `transformers`, and LoRA's memory at NLLB-600M's size. It needs the dev extra.

    python benchmarks/fine_tuning.py [speed] [memory] [quality]

speed: target tokens a second on TICO-19, against `Seq2SeqTrainer`.
memory: the peak of a whole LoRA run, on random weights.
quality: BLEU on NTREX, English to French, against `generate` with beam 4.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sacrebleu
from measuring import ROOT, CommandMeasurement, get_data_directory, measure_command, read_lines

from nmt_jax import Translator
from nmt_jax.data.corpus import Pair
from nmt_jax.data.readers import open_corpus
from nmt_jax.model.params import init_params
from nmt_jax.storage.export import export_native
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.saved_model import SavedModel, load_model

T5_SMALL = "google-t5/t5-small"
NLLB_VOCAB_SIZE = 256_206
NLLB_SETTINGS = {
    "model.encoder_layers": 12,
    "model.decoder_layers": 12,
    "model.width": 1024,
    "model.heads": 16,
    "model.feed_forward": 4096,
    "model.gated": False,
    "model.bias": True,
    "model.copying_init": False,
}


def get_tico_path() -> Path:
    return get_data_directory() / "formats/tico19.en-fr.tmx"


def read_tico_pairs(source_lang: str, target_lang: str) -> list[Pair]:
    return list(open_corpus([str(get_tico_path())], source_lang, target_lang).read())


def run_transformers(task: str, pairs: Sequence[Pair], scratch: Path) -> tuple[Any, CommandMeasurement]:
    (scratch / "pairs.json").write_text(json.dumps(pairs))
    process = measure_command(
        sys.executable, ROOT / "benchmarks/transformers_peer.py", task, T5_SMALL, scratch / "pairs.json"
    )
    [line] = [line for line in process.output.split("\n") if line.startswith('{"result"')]
    return json.loads(line)["result"], process


def run_fine_tuning(model: object, languages: tuple[str, str], scratch: Path, *flags: object) -> str:
    """Returns a line with the target tokens a second after the first step, and the whole command's peak memory."""
    valid, run = scratch / "valid.jsonl", tempfile.mkdtemp(dir=scratch)
    # Short sentences, because a random model generates up to the length limit.
    rows = (dict(zip(languages, pair, strict=True)) for pair in read_tico_pairs(*languages)[:3])
    valid.write_text("".join(json.dumps(row) + "\n" for row in rows))
    process = measure_command(
        *(sys.executable, ROOT / "train.py", "--init", model, "--workdir", run, "--set", "training.log_every=1"),
        *("--train", get_tico_path(), "--valid", valid, "--source-lang", languages[0], "--target-lang", languages[1]),
        *flags,
    )
    first, *_, last = map(json.loads, read_lines(Path(run, "metrics.jsonl")))
    speed = (last["target_tokens"] - first["target_tokens"]) / (last["seconds"] - first["seconds"])
    return f"{speed:.0f} target tokens/s, {process.megabytes:,.0f} MiB"


def compare_speed(scratch: Path) -> None:
    speed, process = run_transformers("train", read_tico_pairs("en", "fr"), scratch)
    print(f"Seq2SeqTrainer: {speed:.0f} target tokens/s, {process.megabytes:,.0f} MiB", flush=True)
    for flags in [], ["--lora", "16"]:
        print("nmt-jax", *flags, run_fine_tuning(T5_SMALL, ("en", "fr"), scratch, "--steps", 7, *flags), flush=True)


def write_nllb_sized_model(directory: Path) -> None:
    """The bundled vocabulary, filled up with unused tokens. It lacks some of TICO-19's characters, which costs most."""
    bundled = load_model("bundled")
    filler_count = NLLB_VOCAB_SIZE - len(bundled.tokenizer.source)
    vocabulary = bundled.tokenizer.source.add_tokens(f"▁x{index}" for index in range(filler_count))
    tokenizer = dataclasses.replace(bundled.tokenizer, source=vocabulary, target=vocabulary)
    config = bundled.config.replace(NLLB_SETTINGS)
    export_native(SavedModel(config, tokenizer, init_params(build_model(config.model, tokenizer), seed=0)), directory)


def measure_lora_memory(scratch: Path) -> None:
    model = Path(tempfile.mkdtemp(dir=scratch))
    write_nllb_sized_model(model)
    print("NLLB-600M's size, --lora 16:", run_fine_tuning(model, ("fr", "en"), scratch, "--steps", 2, "--lora", 16))


def compare_quality(scratch: Path) -> None:
    sources, references = (read_lines(get_data_directory() / f"ntrex/news.{language}") for language in ("en", "fr"))

    def print_bleu(name: str, translations: list[str]) -> None:
        print(f"{name}: BLEU {sacrebleu.corpus_bleu(translations, [references]).score:.2f}", flush=True)

    print_bleu("transformers", run_transformers("translate", list(zip(sources, references, strict=True)), scratch)[0])
    for precision in None, "float32":
        translator = Translator.load(T5_SMALL, precision, target_lang="fr")
        for options in {}, {"raw": True}, {"raw": True, "prune": False}:
            print_bleu(f"nmt-jax {translator.precision} {options}", translator.translate(sources, **options))


def main() -> None:
    cases = {"speed": compare_speed, "memory": measure_lora_memory, "quality": compare_quality}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", choices=cases)
    for name in parser.parse_args().cases or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))


if __name__ == "__main__":
    main()
