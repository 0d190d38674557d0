"""Translates a localization project: a translation memory, directory trees and a review. See docs/projects.md."""

from nmt_jax.project.directory import DirectoryResult, translate_directory
from nmt_jax.project.memory import TranslationMemory
from nmt_jax.project.pretranslator import Pretranslator
from nmt_jax.project.results import Origin, SegmentResult
from nmt_jax.project.review import write_review

__all__ = [
    "DirectoryResult",
    "Origin",
    "Pretranslator",
    "SegmentResult",
    "TranslationMemory",
    "translate_directory",
    "write_review",
]
