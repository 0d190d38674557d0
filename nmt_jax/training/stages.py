"""The stages that make synthetic pairs before a run's first step: back-translation and distillation.

Their results are stored as they come, so a run that was killed repeats neither a training step nor a translation.
"""

import hashlib
import itertools
import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nmt_jax.config.schema import Config, Settings, get_field
from nmt_jax.data.corpus import Pair
from nmt_jax.data.selection import Selection
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.inference.translator import Translator
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.training.corpora import Part
from nmt_jax.training.progress import Progress
from nmt_jax.training.teacher import create_teacher_translators

log = logging.getLogger(__name__)

_REVERSE_MODEL_FRACTION = 0.3  # of a budget in steps or minutes
_DEADLINE_FRACTION = 0.5  # of a budget in minutes, after which no more is translated
_EXPECTED_FRACTION = 0.4  # of a budget in minutes, which the stages are assumed to take when settings are derived
_MIN_MINUTES = get_field("training.minutes").metadata["limits"]["ge"]
_MAX_SYNTHETIC_WEIGHT = 4  # back-translated pairs per real pair in an epoch
_SENTENCES_PER_CHUNK = 1024


class Stages:
    """`train_model` trains or resumes a run, from its settings and directory, with the same `start_time`."""

    def __init__(self, run: RunDirectory, start_time: float, train_model: Callable[[Settings, Path], Progress]) -> None:
        self._directory, self._start_time, self._train_model = run.stages_directory, start_time, train_model
        self._spent_file = self._directory / "spent.json"
        spent = json.loads(self._spent_file.read_bytes()) if self._spent_file.exists() else {"seconds": 0, "steps": 0}
        self._earlier_seconds, self._steps = spent["seconds"], spent["steps"]  # the seconds of earlier processes

    def create_progress(self, config: Config) -> Progress:
        """Returns the progress at step 0, with the part of the budget that the stages have spent."""
        if not (config.data.monolingual or config.training.teacher):
            return Progress()
        return Progress(seconds=self._earlier_seconds, stage_steps=self._steps if config.data.monolingual else 0)

    def get_remaining_budget(self, config: Config) -> Settings:
        """Returns the budget to derive the run's settings from. It never depends on the clock."""
        budget: Settings = {}
        if config.training.minutes and (config.data.monolingual or config.training.teacher):
            budget["training.minutes"] = max(_MIN_MINUTES, config.training.minutes * (1 - _EXPECTED_FRACTION))
        if config.training.steps and config.data.monolingual:
            budget["training.steps"] = max(1, config.training.steps - self._steps)
        return budget

    def synthesize_parts(self, parts: Sequence[Part], settings: Settings, teacher: SavedModel | None) -> list[Part]:
        """Returns `parts` with sources for the monolingual text, and with the teacher's targets for the others."""
        config = Config().replace(settings)
        deadline = 60 * (config.training.minutes or math.inf) * _DEADLINE_FRACTION
        real_parts = [part for part in parts if not part.is_back_translation]
        synthetic_parts = []
        if teacher:
            translators = create_teacher_translators(teacher, real_parts, config)
        for part in parts[len(real_parts) :]:
            reverse_model = self._train_reverse_model(parts[0].selection, settings)
            selection = self._back_translate(reverse_model, part.selection, deadline)
            weight = min(selection.count / parts[0].selection.count, _MAX_SYNTHETIC_WEIGHT)
            synthetic_parts.append(replace(part, selection=selection, weight=weight))
        if teacher:
            key = teacher.fingerprint()
            real_parts = [
                replace(part, selection=self._distill(translator, key, part.selection, deadline))
                for part, translator in zip(real_parts, translators, strict=True)
            ]
        return real_parts + synthetic_parts

    def _train_reverse_model(self, selection: Selection, settings: Settings) -> SavedModel:
        """Trains on the run's own split, so that no validation or test sentence reaches it through this model."""
        self._directory.mkdir(exist_ok=True)
        reverse = selection.reverse()
        reverse_settings = _derive_reverse_settings(settings) | {
            "data.train": _write_aligned_files(self._directory / "train", reverse.train),
            "data.valid": reverse.valid
            and _write_aligned_files(self._directory / "valid", lambda: iter([reverse.valid])),
        }
        path = self._directory / "reverse"
        log.info(f"Training the reverse model in {path}.")
        progress = self._train_model(reverse_settings, path)
        self._earlier_seconds += max(0, progress.seconds - self._get_elapsed_seconds())
        self._steps = progress.step
        self._save_spent_budget()
        return load_model(path)

    def _back_translate(self, model: SavedModel, monolingual: Selection, deadline: float) -> Selection:
        translator, max_length = Translator(model), model.config.data.source_length

        def translate(texts: list[str]) -> list[str]:
            lengths = map(len, model.tokenizer.encode_sources(texts))
            usable = [text for text, length in zip(texts, lengths, strict=True) if length <= max_length]
            translations = dict(zip(usable, translator.translate(usable, raw=True), strict=True))
            return [translations.get(text, "") for text in texts]

        read_chunks = self._translate_sources(monolingual, translate, model.fingerprint(), deadline, "Back-translated")

        def read_pairs() -> Iterator[list[Pair]]:
            chunks = ([(source, pair[1]) for pair, source in chunk if source] for chunk in read_chunks())
            return filter(None, chunks)

        if not (count := sum(map(len, read_pairs()))):
            raise UserError(f"Every --monolingual sentence has more than the reverse model's {max_length} tokens.")
        log.info(f"Mixing in {count:,} of {monolingual.count:,} monolingual sentences.")
        return Selection(read_pairs, count, valid=[])

    def _distill(self, teacher: Translator, key: str, selection: Selection, deadline: float) -> Selection:
        """A pair keeps its reference if the teacher has not translated it by the deadline."""
        key += f"{teacher.source_lang}:{teacher.target_lang}"
        read_chunks = self._translate_sources(selection, teacher.translate, key, deadline, "The teacher translated")
        return replace(
            selection, train=lambda: ([(pair[0], text or pair[1]) for pair, text in chunk] for chunk in read_chunks())
        )

    def _translate_sources(
        self, selection: Selection, translate: Callable[[list[str]], list[str]], key: str, deadline: float, verb: str
    ) -> Callable[[], Iterator[list[tuple[Pair, str]]]]:
        """Returns a function that streams each pair with its source's translation, or with "" if time ran out.

        A chunk's file is named by the hash of its sources and of the model's `key`, so it is never stale.
        """

        def iterate_chunks() -> Iterator[tuple[tuple[Pair, ...], list[str], Path]]:
            pairs = itertools.chain.from_iterable(selection.train())
            for chunk in itertools.batched(pairs, _SENTENCES_PER_CHUNK):
                sources = [source for source, _ in chunk]
                name = hashlib.sha256(json.dumps([key, sources]).encode()).hexdigest()[:32]
                yield chunk, sources, self._directory / "translations" / f"{name}.json"

        def read_chunks() -> Iterator[list[tuple[Pair, str]]]:
            for chunk, _, path in iterate_chunks():
                yield list(
                    zip(chunk, json.loads(path.read_bytes()) if path.exists() else [""] * len(chunk), strict=True)
                )

        count = 0
        for _, sources, path in iterate_chunks():
            if not path.exists():
                if count and self._get_elapsed_seconds() > deadline:
                    log.warning(
                        f"Half of --minutes is spent, so {selection.count - count:,} sentences stay untranslated."
                    )
                    break
                path.parent.mkdir(parents=True, exist_ok=True)
                _write_json(path, translate(sources))
                self._save_spent_budget()
                log.info(f"{verb} {count + len(sources):,} of {selection.count:,} sentences.")
            count += len(sources)
        return read_chunks

    def _get_elapsed_seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._start_time

    def _save_spent_budget(self) -> None:
        _write_json(self._spent_file, {"seconds": self._get_elapsed_seconds(), "steps": self._steps})


def check_stage_settings(run: RunDirectory, requested: Settings, process_count: int) -> None:
    if requested.get("data.monolingual") and requested.get("training.init"):
        raise UserError(
            "--monolingual trains a reverse model from scratch, which is too weak to improve an --init model.\n"
            "Translate the text with a pretrained reverse model, and give both files to --mix."
        )
    has_stages = requested.get("data.monolingual") or requested.get("training.teacher")
    if has_stages and process_count > 1 and not run.config_file.exists():
        raise UserError(
            "--monolingual and --teacher are prepared by one process. "
            "Run the command in one until its own training starts, then stop it and resume it in several."
        )


def _derive_reverse_settings(settings: Settings) -> Settings:
    """The reverse model takes the requested model and optimizer, and a part of the budget."""
    config = Config().replace(settings)
    excluded = ("data.", "tokenizer.", "training.tokenizer", "training.teacher", "training.samples")
    reverse = {name: value for name, value in settings.items() if not name.startswith(excluded)}
    for first, second in itertools.permutations(("source", "target")):
        for key in "lang", "length":
            if f"data.{first}_{key}" in settings:
                reverse[f"data.{second}_{key}"] = settings[f"data.{first}_{key}"]
    if config.training.steps:
        reverse["training.steps"] = math.ceil(config.training.steps * _REVERSE_MODEL_FRACTION)
    if config.training.minutes:
        reverse["training.minutes"] = max(_MIN_MINUTES, config.training.minutes * _REVERSE_MODEL_FRACTION)
    return reverse | {"data.clean": False, "data.hold_out": False}


def _write_aligned_files(stem: Path, read_chunks: Callable[[], Iterator[list[Pair]]]) -> list[str]:
    paths = [stem.with_suffix(suffix) for suffix in (".src", ".tgt")]
    for side, path in enumerate(paths):
        with open_atomic_file(path) as file:
            file.writelines(f"{pair[side]}\n".encode(errors="replace") for chunk in read_chunks() for pair in chunk)
    return list(map(str, paths))


def _write_json(path: Path, value: object) -> None:
    with open_atomic_file(path) as file:
        file.write(json.dumps(value).encode())
