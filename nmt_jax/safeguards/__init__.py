"""Protects what a text says from the model, verifies each translation and repairs it. See docs/text.md."""

from nmt_jax.safeguards.alphabet import Alphabet
from nmt_jax.safeguards.context import Check, ModelProfile, Translation
from nmt_jax.safeguards.pipeline import translate_lines
from nmt_jax.safeguards.steps import Candidate, Query, Search, TermMatch

__all__ = [
    "Alphabet",
    "Candidate",
    "Check",
    "ModelProfile",
    "Query",
    "Search",
    "TermMatch",
    "Translation",
    "translate_lines",
]
