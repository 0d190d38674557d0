"""The side of `transformers` in fine_tuning.py. Each task prints its result as a last line of JSON.

python benchmarks/transformers_peer.py TASK MODEL PAIRS.json
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers

PREFIX = "translate English to French: "
BATCH_TOKENS, TIMED_STEP_COUNT = 850, 6  # target tokens in one step, as in nmt-jax's derived batch


def translate_sources(tokenizer: Any, model: Any, pairs: list[list[str]]) -> list[str]:
    """Beam 4, in batches of similar length."""
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    sources, translations = sorted({source for source, _ in pairs}, key=len), {}
    for start in range(0, len(sources), 32):
        batch = sources[start : start + 32]
        inputs = tokenizer([PREFIX + source for source in batch], return_tensors="pt", padding=True).to(model.device)
        ids = model.generate(**inputs, num_beams=4, max_new_tokens=2 * inputs.input_ids.shape[1] + 10)
        translations |= zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    return [translations[source] for source, _ in pairs]


def measure_training_speed(tokenizer: Any, model: Any, pairs: list[list[str]]) -> float:
    """Returns target tokens a second after the first step.

    The batches are sorted by length, which pads less than the trainer's own grouping, and sample all lengths evenly.
    """
    examples = [tokenizer(PREFIX + source, text_target=target) for source, target in pairs]
    batches: list[list] = [[]]
    for example in sorted(examples, key=lambda example: (len(example["labels"]), len(example["input_ids"]))):
        if sum(len(other["labels"]) for other in batches[-1]) >= BATCH_TOKENS:
            batches.append([])
        batches[-1].append(example)
    timed = [batches[int((step + 0.5) * len(batches) / TIMED_STEP_COUNT)] for step in range(TIMED_STEP_COUNT)]
    step_end_times = []

    class StepTimer(transformers.TrainerCallback):
        def on_step_end(self, *_: object, **__: object) -> None:
            step_end_times.append(time.perf_counter())

    collate = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    with tempfile.TemporaryDirectory() as output_directory:
        options = transformers.Seq2SeqTrainingArguments(
            output_directory,
            num_train_epochs=1,
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            optim="adamw_torch_fused",
            remove_unused_columns=False,
            save_strategy="no",
            use_cpu=True,
        )
        transformers.Seq2SeqTrainer(
            model, options, lambda items: collate(items[0]), [timed[0], *timed], callbacks=[StepTimer()]
        ).train()
    token_count = sum(len(example["labels"]) for batch in timed for example in batch)
    return token_count / (step_end_times[-1] - step_end_times[0])


def main(task: str, model_name: str, pairs_file: str) -> None:
    run_task = {"translate": translate_sources, "train": measure_training_speed}[task]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(model_name)
    print("\n" + json.dumps({"result": run_task(tokenizer, model, json.loads(Path(pairs_file).read_bytes()))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
