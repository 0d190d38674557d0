"""Train and run Transformer translation models. docs/python-api.md describes these names.

from nmt_jax import Translator
Translator.load("runs/base").translate("J'ai soif.")
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmt_jax.config.files import read_config as read_config
    from nmt_jax.config.schema import ModelConfig as ModelConfig
    from nmt_jax.errors import UserError as UserError
    from nmt_jax.evaluation import compare_systems as compare_systems
    from nmt_jax.evaluation import evaluate as evaluate
    from nmt_jax.inference.glossary import Glossary as Glossary
    from nmt_jax.inference.translator import Translator as Translator
    from nmt_jax.model.transformer import Transformer as Transformer
    from nmt_jax.project import Pretranslator as Pretranslator
    from nmt_jax.project import TranslationMemory as TranslationMemory
    from nmt_jax.project import translate_directory as translate_directory
    from nmt_jax.project import write_review as write_review
    from nmt_jax.safeguards import Translation as Translation
    from nmt_jax.storage.model_builder import build_model as build_model
    from nmt_jax.storage.saved_model import load_model as load_model
    from nmt_jax.training.loop import train as train

# `__lazy_modules__` would do this on Python 3.15, but on 3.14 `--help` would then wait for JAX.
_MODULES = {
    "Glossary": "inference.glossary",
    "ModelConfig": "config.schema",
    "Pretranslator": "project",
    "Transformer": "model.transformer",
    "Translation": "safeguards",
    "TranslationMemory": "project",
    "Translator": "inference.translator",
    "UserError": "errors",
    "build_model": "storage.model_builder",
    "compare_systems": "evaluation",
    "evaluate": "evaluation",
    "load_model": "storage.saved_model",
    "read_config": "config.files",
    "train": "training.loop",
    "translate_directory": "project",
    "write_review": "project",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
