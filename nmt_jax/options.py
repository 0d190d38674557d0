"""Decoding options: the keywords of `Translator.translate`, and the flags of `decode`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nmt_jax.errors import UserError

MAX_BEAM_SIZE = 256
MBR_TEMPERATURE = 0.7  # suppresses the probability that label smoothing spreads over wrong tokens
PRUNING_FACTOR = 1.2
_RANGES = {
    "beam": (1, MAX_BEAM_SIZE),
    "length_penalty": (0, 5),
    "temperature": (0.001, 100),
    "top_k": (1, 1_000_000),
    "top_p": (0.001, 1),
    "mbr": (2, MAX_BEAM_SIZE),
}


@dataclass(frozen=True)
class Options:
    beam: int = 4  # the beam size; 1 is greedy
    length_penalty: float = 1.0  # the search maximizes log_probability / length ** length_penalty
    prune: bool = True  # drop hypotheses that score far below the best
    raw: bool = False  # each text goes to the model as it is, without sentence splitting or safeguards
    # Any of these three samples a translation, in place of beam search.
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    mbr: int | None = None  # the number of samples for minimum Bayes risk decoding
    seed: int = 0
    protect: Sequence[str] = ()  # regular expressions whose matches are copied unchanged

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise UserError(f"{name} must be between {minimum} and {maximum:,}, got {value}.")
        object.__setattr__(self, "protect", (self.protect,) if isinstance(self.protect, str) else tuple(self.protect))
        if self.raw and self.protect:
            raise UserError("protect needs the safeguards, which raw turns off. Leave one of them out.")
        for pattern in self.protect:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UserError(f"protect must be a regular expression, got '{pattern}': {error}.") from None

    @property
    def is_sampling(self) -> bool:
        return any(value is not None for value in (self.temperature, self.top_k, self.top_p, self.mbr))

    @property
    def pruning_threshold(self) -> float:
        """How far below the best log-probability a hypothesis may fall. It grows with the beam size."""
        return PRUNING_FACTOR * math.log(self.beam) if self.prune else math.inf
