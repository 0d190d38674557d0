"""The arguments and results of beam search, and the functions that it calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

LOOKAHEAD_STEPS = 5  # a hypothesis is dropped when it would not win even if this many more tokens were certain


@dataclass(frozen=True)
class SearchConfig:
    """The settings that are compiled in."""

    beam_size: int
    bos_id: int
    eos_id: int
    banned_ids: tuple[int, ...] = ()
    min_length: int = 1  # tokens before EOS

    @property
    def max_n_best(self) -> int:
        """N: the finished hypotheses that are kept for each sentence."""
        return self.beam_size * 3 // 2

    def get_banned_ids(self, position: Int[Array, ""]) -> Int[Array, " banned"]:
        """EOS is banned until `min_length` is reached. From then on, -1 stands in for it."""
        return jnp.append(jnp.array(self.banned_ids, int), jnp.where(position < self.min_length, self.eos_id, -1))


class SearchParams(NamedTuple):
    """The settings that change without recompilation."""

    length_penalty: float = 1.0  # the score is log_probability / length ** length_penalty
    pruning_threshold: float = float("inf")  # a hypothesis this far behind the best, in log-probability, is dropped
    n_best: int = 1  # translations of each sentence; at most N


class LiveHypotheses(NamedTuple):
    """C unfinished hypotheses of equal length: the input of one step.

    Hypotheses form a prefix tree. Each one that is ever expanded is a node, numbered in order, so a step function can
    keep a node's state in the slot of that number. These are the nodes from `first_node` on.
    """

    first_node: Int[Array, ""]
    valid_count: Int[Array, ""]  # the entries from this index on are padding, and their results are ignored
    position: Int[Array, ""]  # of the last token; BOS is at 0
    sentence: Int[Array, " C"]
    beam: Int[Array, " C"]
    token: Int[Array, " C"]  # the last one
    path: Int[Array, "C T"]  # the node of each prefix, up to the hypothesis itself at `position`; then -1


class FinishedHypotheses(NamedTuple):
    """The best finished hypotheses of each sentence, best first."""

    tokens: Int[Array, "B N T"]
    length: Int[Array, "B N"]  # with EOS
    log_probability: Float[Array, "B N"]  # -inf where there is no hypothesis


type StepFunction = Callable[[LiveHypotheses, Any], tuple[Array, Any]]
"""(hypotheses, cache) to (the logits [C, V] of the next token, the updated cache)."""

type TokenSelector = Callable[[Array, LiveHypotheses, SearchConfig], tuple[Array, Array]]
"""(logits, hypotheses, config) to (the tokens [C, K] to try, with -1 for none; the logsumexp [C] of the logits)."""
