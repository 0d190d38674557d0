"""The model that a new run builds on: `--init` takes its parameters and tokenizer, `--tokenizer` only the latter."""

from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Settings
from nmt_jax.data.corpus import Corpus
from nmt_jax.errors import UserError
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.text.languages import get_language_tag
from nmt_jax.tokenization.tokenizer import split_direction

LANGUAGE_SETTINGS = ("data.source_lang", "data.target_lang")
LANGUAGE_TOKEN_SETTINGS = ("tokenizer.source_language_token", "tokenizer.language_token")


def load_base_model(requested: Settings) -> tuple[SavedModel | None, Settings]:
    """Returns the base model, if any, and `requested` with the settings that the run inherits from it."""
    init_name, tokenizer_name = requested.get("training.init"), requested.get("training.tokenizer")
    if init_name and tokenizer_name:
        raise UserError("--init already determines the tokenizer. Give only one of --init and --tokenizer.")
    if not (name := init_name or tokenizer_name):
        return None, requested
    model = load_model(name)
    inherited = model.config.settings(Trait.INHERITED)
    if tokenizer_name:
        inherited = {key: value for key, value in inherited.items() if key.partition(".")[0] == "tokenizer"}
    for key, value in inherited.items():
        if requested.get(key, value) != value:
            flag = "--init" if init_name else "--tokenizer"
            raise UserError(f"{name} has {key}={value}, and {flag} cannot make it {requested[key]}: leave it unset.")
    if init_name and not model.tokenizer.is_multilingual:
        # Refuses contradicting flags now, because the corpus reader's error would not mention the model.
        flags = [requested.get(key) for key in LANGUAGE_SETTINGS]
        model.select_languages(*(flag if flag and get_language_tag(flag) else None for flag in flags))  # no columns
    if init_name:
        requested = {key: model.config.settings()[key] for key in LANGUAGE_SETTINGS} | requested
    return model, requested | inherited


def get_language_settings(model: SavedModel) -> Settings:
    return {name: model.config.settings()[name] for name in LANGUAGE_SETTINGS + LANGUAGE_TOKEN_SETTINGS}


def derive_direction_settings(directions: tuple[str, ...], model: SavedModel | None, requested: Settings) -> Settings:
    """Returns the languages of a run for `directions`. Raises `UserError` if its base model lacks a language token."""
    if not model:
        return dict.fromkeys(LANGUAGE_SETTINGS) | {"data.directions": directions, "tokenizer.directions": directions}
    if not model.tokenizer.is_multilingual:
        flag = "--init" if requested.get("training.init") else "--tokenizer"
        raise UserError(f"--directions needs language tokens, which the model of {flag} lacks. Give only one of them.")
    for direction in directions:
        model.select_languages(*split_direction(direction)).tokenizer.get_source_prefix()
    settings = get_language_settings(model)
    if model.tokenizer.directions and not requested.get("training.init"):  # new weights know only these
        settings["tokenizer.directions"] = directions
    return settings | {"data.directions": directions}


def select_corpus_languages(model: SavedModel, corpus: Corpus, requested: Settings) -> SavedModel:
    """Returns `model` with the language tokens for `corpus`. Raises `UserError` if it cannot take that direction."""
    sides = zip(LANGUAGE_TOKEN_SETTINGS, corpus.get_languages(), strict=True)
    model = model.select_languages(*(requested.get(token_setting) or tag for token_setting, tag in sides))
    model.tokenizer.get_source_prefix()  # raises if a language token is still missing
    return model
