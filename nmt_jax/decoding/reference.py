"""Beam search for one sentence in plain NumPy: the specification of `beam_search.py`, and its tests' oracle."""

from collections.abc import Callable

import numpy as np

from nmt_jax.decoding.interface import LOOKAHEAD_STEPS, SearchConfig, SearchParams

type Hypothesis = tuple[list[int], float]
"""Tokens, without BOS, and their log-probability."""


def search_reference(
    get_log_probs: Callable[[list[int]], np.ndarray], max_length: int, params: SearchParams, config: SearchConfig
) -> list[Hypothesis]:
    """Returns the `params.n_best` best translations, where `get_log_probs(prefix)` scores every next token."""

    def compute_score(log_probability: float, length: int) -> float:
        return log_probability / length**params.length_penalty

    live: list[Hypothesis] = [([], 0.0)]
    finished: list[Hypothesis] = []
    for length in range(1, max_length + 1):
        # Expand each live hypothesis by every allowed token.
        banned_ids = {*config.banned_ids, *([config.eos_id] if length <= config.min_length else [])}
        candidates = [
            ([*tokens, token], log_probability + token_log_prob)
            for tokens, log_probability in live
            for token, token_log_prob in enumerate(get_log_probs(tokens).tolist())
            if (token == config.eos_id if length == max_length else token not in banned_ids)
        ]
        # Keep the most probable, less those that are far behind the best.
        beams = sorted(candidates, key=lambda beam: -beam[1])[: config.beam_size]
        beams = [beam for beam in beams if beam[1] >= beams[0][1] - params.pruning_threshold]
        # Collect those that have ended.
        finished += [beam for beam in beams if beam[0][-1] == config.eos_id]
        finished = sorted(finished, key=lambda beam: -compute_score(beam[1], len(beam[0])))[: params.n_best]
        # Continue with those that can still reach the n-best list.
        live = [beam for beam in beams if beam[0][-1] != config.eos_id]
        if len(finished) == params.n_best:
            worst_score = compute_score(finished[-1][1], len(finished[-1][0]))
            lookahead_length = min(length + LOOKAHEAD_STEPS, max_length)
            live = [beam for beam in live if compute_score(beam[1], lookahead_length) > worst_score]
    return finished
