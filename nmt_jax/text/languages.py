"""Resolves any spelling of a language to a BCP 47 tag, and matches languages against each other."""

import contextlib
import re
import unicodedata
from collections.abc import Container, Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langcodes import Language

# File extensions and column names that ISO 639 happens to assign to a language.
_NOT_LANGUAGES = {"bpe", "csv", "dev", "in", "key", "pos", "raw", "src", "tgt", "trg", "tsv", "txt"}
# Codes of OPUS and LibreTranslate that are not in ISO 639, or mean another language there.
_ALIASES = {"jap": "ja", "pb": "pt-BR", "pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant", "zt": "zh-Hant"}
_POSIX_LOCALE = re.compile(r"(?P<tag>[\w-]+)(\.utf-?8)?(@(?P<modifier>\w+))?")


@lru_cache(maxsize=4096)  # bounded, because a server passes it names from requests
def get_language_tag(name: str) -> str | None:
    """Returns the canonical tag of a code, locale or name, with its script and region, or None if it is no language.

    >>> [get_language_tag(name) for name in ("fra_Latn", "pt_br", "sr@latin", "cmn_Hant", "French (Canada)")]
    ['fr', 'pt-BR', 'sr-Latn', 'zh-Hant', 'fr-CA']
    """
    import langcodes

    name, _, qualifier = (part.strip(" )\t\r\n") for part in unicodedata.normalize("NFC", name).lower().partition("("))
    tag = name
    if locale := _POSIX_LOCALE.fullmatch(name):
        tag, qualifier = locale["tag"], locale["modifier"] or qualifier
    if re.split("[-_]", tag)[0] in _NOT_LANGUAGES:
        return None
    tag = _ALIASES.get(tag, tag)
    if not langcodes.tag_is_valid(tag):
        tag = _find_tag_by_name(name) or "und"
    language = langcodes.Language.get(tag).prefer_macrolanguage()
    if not (language.language and language.language.isalpha()):  # a private tag such as "x-draft"
        return None
    subtags = _parse_qualifier(qualifier) | language.to_dict()
    kept = {key: subtags.get(key) for key in ("language", "script", "territory")}
    return langcodes.Language.make(**kept).simplify_script().to_tag()


def get_language_code(name: str) -> str | None:
    """Returns the language without script or region: "fr" for "FR", "fr-FR", "fra", "French" or "French (Canada)"."""
    tag = get_language_tag(name)
    return tag and tag.partition("-")[0]


def parse_language_label(label: str) -> str | None:
    """Returns the language code in a column name or a file extension, if any.

    Stricter than `get_language_code`: almost any three letters are the code of some rare language, so on their own they
    count only for a language whose speakers Unicode's locale data counts.
    """
    code = get_language_code(label)
    if code and len(code) == 3 and len(label.strip()) == 3:
        from language_data.population_data import LANGUAGE_SPEAKING_POPULATION

        return code if LANGUAGE_SPEAKING_POPULATION.get(code) else None
    return code


def is_language_group(tag: str) -> bool:
    """Returns whether `tag` names a family, such as "zle" (East Slavic), or "mul" (multiple languages)."""
    return len(tag) == 3 and tag in _load_group_codes()


def is_same_language(first: str | None, second: str | None) -> bool:
    """Returns whether two names are of one language, in any script or region. Bokmål is written "nb" or "no"."""
    if not (first and second):
        return False
    codes = {get_language_code(first), get_language_code(second)}
    return first == second or codes == {"nb", "no"} or (len(codes) == 1 and None not in codes)


def is_compatible_language(first: str | None, second: str | None) -> bool:
    """Returns whether two names are of one language, and do not state or imply different scripts.

    >>> [is_compatible_language("zh-TW", other) for other in ("zh", "zh-Hant", "zh-CN", "ja")]
    [True, True, False, False]
    """
    if not (first and second and is_same_language(first, second)):
        return False
    tags = [tag for name in (first, second) if (tag := get_language_tag(name)) and "-" in tag]
    return len({_parse_tag(tag).maximize().script for tag in tags}) < 2


def choose_language(requested: str, choices: Iterable[str]) -> str | None:
    """Returns the choice named `requested`, or else the closest compatible one, or else None.

    >>> choices = ["cmn", "cmn_Hans", "cmn_Hant", "pob", "por"]
    >>> [choose_language(name, choices) for name in ("zh", "zh-TW", "pt-BR", "de")]
    ['cmn_Hans', 'cmn_Hant', 'pob', None]
    """
    choices = list(choices)
    for choice in choices:
        if choice.replace("-", "_").lower() == requested.replace("-", "_").lower():
            return choice
    language = _parse_tag(get_language_tag(requested) or "und")

    def compute_distance(choice: str) -> tuple[bool, ...]:
        offered = _parse_tag(get_language_tag(choice) or "und")
        return (
            offered.maximize().script != language.maximize().script,
            offered.language != language.language,
            offered.territory != language.territory,
            offered.territory is not None,
            offered.script is None,
        )

    compatible = (choice for choice in choices if is_compatible_language(requested, choice))
    return min(compatible, key=compute_distance, default=None)


def _parse_tag(tag: str) -> "Language":
    import langcodes

    return langcodes.Language.get(tag)


def _parse_qualifier(qualifier: str) -> dict[str, str]:
    """Returns the subtag in the parentheses of "Chinese (Traditional)", or in the modifier of "sr@latin"."""
    import langcodes

    for kind in ("script", "territory") if qualifier else ():
        with contextlib.suppress(LookupError):
            return langcodes.find_name(kind, qualifier, "en").to_dict()
    return {}


def _find_tag_by_name(name: str) -> str | None:
    """Looks up a language's name, in any language. `langcodes.find` would also accept "French fries"."""
    from language_data import names

    key = names.normalize_name(name.replace("_", " "))
    is_too_short = key.isascii() and len(key) <= 2  # more likely a mistyped code than a name
    return names.get_trie_value(_load_names(), key) if key in _load_names() and not is_too_short else None


@cache
def _load_names() -> Container[str]:
    from language_data import names

    return names.load_trie(names.data_filename("trie/und/name_to_language.marisa"))


@cache
def _load_group_codes() -> set[str]:
    from langcodes.registry_parser import parse_registry

    return {entry["Subtag"] for entry in parse_registry() if entry.get("Scope") in ("collection", "special")}
