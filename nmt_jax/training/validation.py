"""Scores a model on the validation set during training, and tracks the best checkpoint."""

import logging
import statistics

from nmt_jax.data.corpus import Pair
from nmt_jax.evaluation import evaluate
from nmt_jax.inference.translator import Translator
from nmt_jax.model.params import Params
from nmt_jax.runtime import distributed
from nmt_jax.storage.lora import merge_adapters
from nmt_jax.storage.saved_model import SavedModel
from nmt_jax.storage.token_store import read_validation_pairs
from nmt_jax.tokenization.tokenizer import split_direction
from nmt_jax.training.directions import select_direction
from nmt_jax.training.progress import MetricAccumulator, MetricRow, Progress
from nmt_jax.training.reporting import DIRECTION_BLEU_PREFIX, format_validation
from nmt_jax.training.run_setup import Run

log = logging.getLogger(__name__)

_DEFAULT_SAMPLE_COUNT = 3
_MIN_PAIRS_PER_DIRECTION = 50  # when the directions share `training.validation_pairs`


class Validator:
    """Appends a row to `progress.history` for each validation. All processes must make the same calls."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self._run, self._progress = run, progress
        directions, max_count = run.config.data.directions or ("",), run.config.training.validation_pairs
        max_count = max_count and max(max_count // len(directions), min(max_count, _MIN_PAIRS_PER_DIRECTION))
        pair_sets = {name: read_validation_pairs(run.directory.path, max_count, name) for name in directions}
        self._pair_sets = {direction: pairs for direction, pairs in pair_sets.items() if pairs}
        self._sample_direction = next(iter(self._pair_sets or directions))
        self.sample_pairs: list[Pair] = run.sample_pairs or pair_sets[self._sample_direction][:_DEFAULT_SAMPLE_COUNT]

    def validate_initial_model(self) -> None:
        """Records the `--init` model as step 0, which is the best until a checkpoint scores higher."""
        if not self._pair_sets:
            log.warning("Without a validation set, fine-tuning may make the model worse unnoticed. Give --valid.")
            return
        row = self._create_row() | self._validate_directions(self._create_translator(self._run.load_initial_model()))
        self._progress.history.append(row)
        self._progress.best_step = 0
        log.info(f"Validation of the initial model: {format_validation(row)}")

    def validate_params(self, params: Params) -> list[str]:
        """Records the scores of the current step, and returns the translations of `sample_pairs`."""
        progress, run = self._progress, self._run
        train_means = progress.metrics_since_validation.compute_means()
        progress.metrics_since_validation = MetricAccumulator()
        row = self._create_row() | {f"train_{name}": mean for name, mean in train_means.items()}
        model = SavedModel(run.config, run.tokenizer, merge_adapters(distributed.gather_to_host(params)))
        translations: list[str] = []
        if self.sample_pairs:  # never empty beside a validation set
            translator = self._create_translator(model)
            del model  # a LoRA run's merged matrices are a copy
            translations = translator.translate([source for source, _ in self.sample_pairs], beam=1, raw=True)
        if self._pair_sets:
            row |= self._validate_directions(translator)
            best_row = progress.best()
            progress.validations_since_best += 1
            if best_row is None or self.compute_selection_key(row) > self.compute_selection_key(best_row):
                progress.best_step, progress.validations_since_best = progress.step, 0
        progress.history.append(row)
        return translations

    def compute_selection_key(self, row: MetricRow) -> tuple[float, float]:
        """Higher is better. The loss breaks ties, such as the BLEU scores of 0 early in training."""
        return row[f"valid_{self._run.config.training.best_by}"], -row["valid_loss"]

    def _create_row(self) -> MetricRow:
        progress = self._progress
        return {"step": progress.step, "epoch": round(progress.epochs, 4), "seconds": round(progress.seconds, 3)}

    def _create_translator(self, model: SavedModel) -> Translator:
        """Uses decoding's default precision, so that the scores are those that users get, unless one is set."""
        config, model = self._run.config, model.select_languages(*split_direction(self._sample_direction))
        return Translator(model, config.training.precision, min_bucket_size=config.data.target_length)

    def _validate_directions(self, translator: Translator) -> MetricRow:
        """Returns the means over the directions, and in a multilingual run the BLEU of each."""
        rows = {
            direction: self._compute_metrics(select_direction(translator, direction), pairs)
            for direction, pairs in self._pair_sets.items()
        }
        means = {key: statistics.fmean(row[key] for row in rows.values()) for key in rows[self._sample_direction]}
        return means | {f"{DIRECTION_BLEU_PREFIX}{name}": row["valid_bleu"] for name, row in rows.items() if name}

    def _compute_metrics(self, translator: Translator, pairs: list[Pair]) -> MetricRow:
        scores = evaluate(translator, pairs, beam=1, raw=True)
        # Reduced, so that rounding cannot make processes disagree on the best step.
        loss, accuracy, bleu = distributed.all_reduce_max(scores.loss, scores.accuracy, scores.bleu)
        return {"valid_loss": loss, "valid_accuracy": accuracy, "valid_bleu": bleu}
