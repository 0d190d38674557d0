"""Translation quality on a test set with references. See docs/evaluating.md."""

from nmt_jax.evaluation.comparison import Comparison, compare_systems
from nmt_jax.evaluation.scores import Evaluation, evaluate

__all__ = ["Comparison", "Evaluation", "compare_systems", "evaluate"]
