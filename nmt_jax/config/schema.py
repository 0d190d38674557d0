"""A run's config: the defaults of `sections.py` under layers of `Settings`."""

import contextlib
import dataclasses
import difflib
import json
from dataclasses import dataclass
from typing import Any, Literal

from nmt_jax.config.fields import Trait
from nmt_jax.config.sections import DataConfig, ModelConfig, OptimizerConfig, TokenizerConfig, TrainingConfig
from nmt_jax.config.validation import validate_value
from nmt_jax.errors import UserError

type Settings = dict[str, Any]
"""Values by dotted name: `{"model.width": 256}`."""

Precision = Literal["float32", "bfloat16", "int8"]


@dataclass(frozen=True)
class Config:
    """All settings. It is hashable, so `jax.jit` accepts it or any section as a static argument."""

    data: DataConfig = dataclasses.field(default_factory=DataConfig)
    tokenizer: TokenizerConfig = dataclasses.field(default_factory=TokenizerConfig)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    optimizer: OptimizerConfig = dataclasses.field(default_factory=OptimizerConfig)
    training: TrainingConfig = dataclasses.field(default_factory=TrainingConfig)

    def replace(self, settings: Settings, validate: bool = True) -> "Config":
        """Returns a copy with `settings` applied.

        `validate=False` skips the check of types and ranges, and with it the slow import of pydantic.
        """
        sections = dict(vars(self))
        for name, value in settings.items():
            field, value = get_field(name), _convert_lists_to_tuples(value)
            if validate:
                validate_value(name, field, value)
            section, key = name.split(".")
            sections[section] = dataclasses.replace(sections[section], **{key: value})
        return Config(**sections)

    def settings(self, trait: Trait = Trait.NONE) -> Settings:
        """Returns the value of every setting, or of those that have `trait`."""
        values = {
            f"{name}.{key}": value for name, section in vars(self).items() for key, value in vars(section).items()
        }
        return {name: values[name] for name in get_setting_names(trait)}

    def check(self) -> None:
        """Raises `UserError` if settings contradict each other."""
        model = self.model
        if model.head_size is None and model.width % model.heads:
            raise UserError(
                f"model.heads={model.heads} does not divide model.width={model.width}: change one so that it does."
            )
        if model.width % 2 and model.positions != "relative":
            raise UserError(f"model.width={model.width} is odd, but positions come in sine-cosine pairs: make it even.")
        if model.positions == "relative" and model.relative_max_distance <= model.relative_buckets // 2:
            raise UserError("model.relative_max_distance must exceed half of model.relative_buckets.")
        if len(set(self.optimizer.freeze)) == 3:
            raise UserError("optimizer.freeze leaves nothing to train. Freeze two parts at most.")
        if self.optimizer.lora_rank and not self.training.init:
            raise UserError("--lora adapts a trained model. Name one with --init.")
        if self.optimizer.lora_rank and {"encoder", "decoder"} <= set(self.optimizer.freeze):
            raise UserError("--lora has nothing to train if both the encoder and the decoder are frozen.")
        if self.optimizer.shortlist and not model.tie_output:
            raise UserError("optimizer.shortlist needs model.tie_output: set it to none.")
        if self.training.fused_attention and model.attention_dropout:
            raise UserError("training.fused_attention has no dropout: set it to false, or model.attention_dropout=0.")
        if model.share_embeddings and not self.tokenizer.joint:
            raise UserError("model.share_embeddings needs one vocabulary: set it to false, or tokenizer.joint=true.")


_FIELDS = {
    f"{name}.{field.name}": field for name, section in vars(Config()).items() for field in dataclasses.fields(section)
}


def get_setting_names(trait: Trait = Trait.NONE) -> tuple[str, ...]:
    """Returns the dotted names of all settings, or of those that have `trait`.

    >>> get_setting_names(Trait.BUDGET)
    ('training.steps', 'training.epochs', 'training.minutes')
    """
    return tuple(name for name, field in _FIELDS.items() if trait in field.metadata["traits"])


def get_field(name: str) -> dataclasses.Field:
    if name not in _FIELDS:
        same_key = [known for known in _FIELDS if known.split(".")[1] == name.split(".")[-1]]
        nearest = (same_key or difflib.get_close_matches(name, _FIELDS, n=1, cutoff=0))[0]
        raise UserError(f"There is no setting {name}. Did you mean {nearest}?")
    return _FIELDS[name]


def parse_setting(assignment: str) -> Settings:
    """Parses the `section.key=value` of `--set`. The value is JSON in any letter case, text, or a list with commas."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise UserError(f"--set {assignment}: write it as section.key=value, such as model.width=256.")
    field = get_field(name)
    candidates: list[Any] = [text, tuple(text.split(","))]
    for spelling in text, text.lower().replace("none", "null"):
        with contextlib.suppress(ValueError):
            candidates.insert(0, _convert_lists_to_tuples(json.loads(spelling)))
            break
    errors = []
    for value in candidates:
        try:
            validate_value(name, field, value)
        except UserError as error:
            errors.append(error)
        else:
            return {name: value}
    raise errors[0]


def _convert_lists_to_tuples(value: Any) -> Any:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list | tuple) else value
