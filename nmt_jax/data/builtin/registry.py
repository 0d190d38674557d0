"""Opens a built-in corpus by name."""

from nmt_jax.data.builtin import tatoeba, tiny
from nmt_jax.data.corpus import Corpus
from nmt_jax.errors import UserError
from nmt_jax.text.languages import get_language_code

# Each loader returns French-English pairs by split.
_LOADERS = {"tatoeba": tatoeba.load_splits, "tutorial": tatoeba.load_tutorial_splits, "tiny": tiny.generate_splits}


def open_builtin(name: str, source_lang: str | None = None, target_lang: str | None = None) -> Corpus:
    """Opens `builtin:NAME/SPLIT` from French to English, or in reverse if the languages specify that."""
    source, target = (language and (get_language_code(language) or language) for language in (source_lang, target_lang))
    if not {source, target} <= {"fr", "en", None}:
        requested = " and ".join(filter(None, (source_lang, target_lang)))
        raise UserError(f"{name} is French and English, not {requested}. Give a corpus in those languages.")
    corpus_name, _, split = name.removeprefix("builtin:").partition("/")
    if corpus_name not in _LOADERS:
        raise UserError(f"{name} does not exist. The built-in corpora are {', '.join(_LOADERS)}.")
    splits = _LOADERS[corpus_name]()
    if split not in splits:
        raise UserError(f"{name} does not exist. Add a split: {', '.join(f'{corpus_name}/{item}' for item in splits)}.")
    corpus = Corpus(name, "fr", "en", lambda: iter(splits[split]), "fr", "en")
    return corpus.reverse() if source == "en" or target == "fr" else corpus
