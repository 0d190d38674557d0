"""Applies `--source-lang` and `--target-lang` to a model: selects a multilingual model's tokens, and checks others."""

import dataclasses
import logging
from collections.abc import Sequence

from nmt_jax.config.schema import Config
from nmt_jax.errors import UserError
from nmt_jax.text.languages import choose_language, get_language_tag, is_compatible_language, is_same_language
from nmt_jax.tokenization.tokenizer import Tokenizer, split_direction

log = logging.getLogger(__name__)


def select_languages(
    config: Config, tokenizer: Tokenizer, source_lang: str | None, target_lang: str | None
) -> tuple[Config, Tokenizer]:
    """Returns a model's config and tokenizer, set to the given languages. None leaves a side unchanged."""
    data, directions = config.data, config.tokenizer.directions
    if directions:
        current = data.source_lang, data.target_lang
        source_tag, target_tag = _select_direction(directions, (source_lang, target_lang), current)
        source_token, target_token = None, target_tag
    else:
        source_tag, source_token = _select_language(
            "source", source_lang, data.source_lang, tokenizer.source_language_token, tokenizer.source_languages
        )
        target_tag, target_token = _select_language(
            "target", target_lang, data.target_lang, tokenizer.language_token, tokenizer.target_languages
        )
    settings = {
        "data.source_lang": source_tag,
        "data.target_lang": target_tag,
        "tokenizer.source_language_token": source_token,
        "tokenizer.language_token": target_token,
    }
    tokenizer = dataclasses.replace(
        tokenizer, source_language_token=source_token, language_token=target_token, directions=directions
    )
    return config.replace(settings, validate=False), tokenizer


def _select_direction(
    directions: Sequence[str], requested: Sequence[str | None], current: Sequence[str | None]
) -> list[str | None]:
    """Returns the source and the target language: each as requested, else unchanged, else the only possible one."""
    matches = list(map(split_direction, directions))
    for side, name in enumerate(requested):
        if name:
            choice = choose_language(name.strip("<> "), [match[side] for match in matches])
            matches = [match for match in matches if match[side] == choice]
    if not matches:
        description = " ".join(f"{word} {name}" for word, name in zip(("from", "into"), requested, strict=True) if name)
        raise UserError(f"This model does not translate {description}.\nIts directions are {', '.join(directions)}.")
    for side, tag in enumerate(current):
        matches = [match for match in matches if match[side] == tag] or matches
    return [tags[0] if len(set(tags)) == 1 else None for tags in zip(*matches, strict=True)]


def _select_language(
    side: str, requested: str | None, current_tag: str | None, current_token: str | None, choices: Sequence[str]
) -> tuple[str | None, str | None]:
    """Returns the language tag and the language token of one side."""
    if not requested or (requested == current_tag and (current_token or not choices)):
        return current_tag, current_token
    name, preposition = requested.strip("<> "), "from" if side == "source" else "into"
    tag = get_language_tag(name)
    if choices:
        if not (token := choose_language(name, choices)):
            raise UserError(
                f"This model does not translate {preposition} {requested}.\n"
                f"Give --{side}-lang one of: {', '.join(choices)}."
            )
        if token != name and (
            variants := [other for other in choices if other != token and is_same_language(other, token)]
        ):
            log.info(f"Translating {preposition} {token}; for {requested} the model also has {', '.join(variants)}.")
        return _get_more_specific_tag(tag, get_language_tag(token)), token
    if current_tag and not is_compatible_language(current_tag, name):
        raise UserError(
            f"This model translates {preposition} {current_tag}, not {requested}. "
            f"Leave --{side}-lang out, or name another model."
        )
    if not tag:
        raise UserError(f"--{side}-lang {requested} is not a language. Give a code or a name, such as fr or French.")
    return _get_more_specific_tag(tag, current_tag), None


def _get_more_specific_tag(requested: str | None, model_tag: str | None) -> str | None:
    """Returns `requested`, unless it has no script or region and the model's own tag has."""
    return model_tag if model_tag and "-" in model_tag and "-" not in (requested or "") else requested
