"""The models of a server, by language pair."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import langcodes

from nmt_jax.errors import UserError
from nmt_jax.inference.translator import Translator
from nmt_jax.server.schemas import Language
from nmt_jax.text.languages import choose_language, get_language_tag, is_language_group, is_same_language

ANY_LANGUAGE = "und"  # the tag of a side whose language the model does not name; it matches any requested language
_CACHE_SIZE = 1024  # bounded, because the keys come from requests


class ModelRegistry:
    """Resolves the languages of a request, in any spelling, to a translator."""

    def __init__(self, translators: Sequence[Translator]) -> None:
        self._models: dict[str, dict[str, Translator]] = {}  # by source tag, then target tag
        # A single-pair model comes first, and takes precedence over a multilingual one.
        for translator in sorted(translators, key=_is_multilingual):
            for source, target in _list_pairs(translator):
                if target == ANY_LANGUAGE and len(translators) > 1:
                    raise UserError(
                        "One of the models has no target language, so no request could select it. "
                        "Serve it alone, or train it with --source-lang and --target-lang."
                    )
                targets = self._models.setdefault(source, {})
                if target in targets and not _is_multilingual(translator):
                    raise UserError(f"Two models translate {source} to {target}. Give one --model for each pair.")
                targets.setdefault(target, translator)
        self.tags = tuple(dict.fromkeys(tag for source, targets in self._models.items() for tag in (source, *targets)))
        self._translators = translators
        self.get_translator = functools.lru_cache(_CACHE_SIZE)(self._resolve_translator)
        self.get_sources = functools.lru_cache(_CACHE_SIZE)(self._find_sources)

    def warm_up(self) -> None:
        for translator in self._translators:  # all directions of a model share the compiled programs
            _set_direction(translator, *_list_pairs(translator)[0]).warm_up()
        get_language_tag("French")  # loads the tables of language names

    def list_languages(self) -> list[Language]:
        """Clients such as Weblate look for an exact code, so a model for "fr-CA" is also listed under "fr"."""
        targets_by_code: dict[str, list[str]] = {code: [] for code in _add_general_tags(self.tags)}
        for source, targets in self._models.items():
            for code in _add_general_tags([source]):
                targets_by_code[code] += targets
        return [
            Language(code=code, name=_get_language_name(code), targets=_add_general_tags(targets))
            for code, targets in targets_by_code.items()
        ]

    def _resolve_translator(self, source: str, target: str) -> Translator | None:
        """Returns None if `source` and `target` are one language in one script, and no model is for that pair."""
        self._check_supported(source)
        self._check_supported(target)
        pair = self._find_pair(source, target)
        is_identity = _generalize_tag(source) == _generalize_tag(target) and choose_language(target, self.tags)
        if is_identity and not (pair and _generalize_tag(pair[0]) == _generalize_tag(pair[1])):
            return None
        wildcard_pairs = (ANY_LANGUAGE, target), (source, ANY_LANGUAGE), (ANY_LANGUAGE, ANY_LANGUAGE)
        if pair := pair or next(filter(None, itertools.starmap(self._find_pair, wildcard_pairs)), None):
            return _set_direction(self._models[pair[0]][pair[1]], *pair)
        raise UserError(
            f"{format_language(target)} is not available as a target language from {format_language(source)}"
        )

    def _find_sources(self, target: str) -> tuple[str, ...]:
        """The tags of the languages that some model translates into `target`."""
        self._check_supported(target)
        all_targets = {tag for targets in self._models.values() for tag in targets}
        matches = {tag for tag in all_targets if tag == ANY_LANGUAGE or choose_language(target, [tag])}
        if not matches:
            raise UserError(f"{format_language(target)} is not available as a target language")
        return tuple(source for source, targets in self._models.items() if not matches.isdisjoint(targets))

    def _find_pair(self, source: str, target: str) -> tuple[str, str] | None:
        # Source and target are matched together: "zh-Hans" may be a target of one model and "zh" a source of another.
        target_by_source = {
            source_tag: target_tag
            for source_tag, targets in self._models.items()
            if is_same_language(source, source_tag) and (target_tag := choose_language(target, targets))
        }
        best_source = choose_language(source, target_by_source)
        return (best_source, target_by_source[best_source]) if best_source else None

    def _check_supported(self, name: str) -> None:
        if not any(tag == ANY_LANGUAGE or is_same_language(name, tag) for tag in self.tags):
            raise UserError(f"{name} is not supported")


def _get_language_choices(translator: Translator) -> tuple[Sequence[str], Sequence[str]]:
    """The source and target languages that a multilingual model offers; empty for a side that is fixed."""
    tokenizer = translator.tokenizer
    return (
        () if translator.source_lang else tokenizer.source_languages,
        () if translator.target_lang else tokenizer.target_languages,
    )


def _is_multilingual(translator: Translator) -> bool:
    return any(_get_language_choices(translator))


def _list_pairs(translator: Translator) -> list[tuple[str, str]]:
    source_choices, target_choices = _get_language_choices(translator)
    sources = _list_tags(source_choices or [translator.source_lang])
    targets = _list_tags(target_choices or [translator.target_lang])
    pairs = itertools.product(sources, targets)
    if directions := translator.tokenizer.directions:
        return [pair for pair in pairs if ":".join(pair) in directions]
    is_multilingual = _is_multilingual(translator)
    return [pair for pair in pairs if not (is_multilingual and pair[0] == pair[1])]


def _list_tags(names: Iterable[str | None]) -> list[str]:
    tags = {tag for name in names if name and (tag := get_language_tag(name)) and not is_language_group(tag)}
    return sorted(tags) or [ANY_LANGUAGE]


def _set_direction(translator: Translator, source: str, target: str) -> Translator:
    source_choices, _ = _get_language_choices(translator)
    return translator.into(target, source if source_choices else None) if _is_multilingual(translator) else translator


@functools.lru_cache(_CACHE_SIZE)
def _generalize_tag(name: str) -> str:
    """The tag without its region, and with a script only if that is not the language's default.

    >>> [_generalize_tag(name) for name in ("pt-BR", "zh-Hans", "zh-TW", "und")]
    ['pt', 'zh', 'zh-Hant', 'und']
    """
    tag = get_language_tag(name) or ANY_LANGUAGE
    code = tag.partition("-")[0]
    script, default_script = (langcodes.Language.get(name).maximize().script for name in (tag, code))
    return code if script == default_script else f"{code}-{script}"


def _add_general_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(code for tag in tags for code in (_generalize_tag(tag), tag)))


def _get_language_name(tag: str) -> str:
    return langcodes.Language.get(tag).display_name()


def format_language(name: str) -> str:
    tag = get_language_tag(name) or ANY_LANGUAGE
    return f"{_get_language_name(tag)} ({tag})"
