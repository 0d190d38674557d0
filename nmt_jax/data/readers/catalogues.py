"""Selects the gettext catalogues of a locale directory by language."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from nmt_jax.data.corpus import Corpus, NotACorpusError
from nmt_jax.data.readers.direction import (
    CorpusSide,
    DirectionRequest,
    find_matching_sides,
    make_multilingual_error,
    make_variant_error,
)
from nmt_jax.data.readers.formats import open_bilingual_file
from nmt_jax.data.readers.layout import LayoutOverrides
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.text.languages import get_language_code, is_compatible_language, is_same_language, parse_language_label

logger = logging.getLogger(__name__)

type SkippedFiles = dict[str, list[InputFile]]  # by reason; a defaultdict


def open_catalogues(
    name: str, files: Sequence[InputFile], request: DirectionRequest, skipped: SkippedFiles
) -> list[Corpus]:
    """Opens the catalogues of the one locale that the request selects, and adds the others to `skipped`."""
    files_by_locale: dict[CorpusSide, list[InputFile]] = defaultdict(list)
    for file in files:
        if file.plain_name.suffix == ".pot" or file.is_blank():
            skipped["no translations"].append(file)
        else:
            files_by_locale[_find_locale(file)].append(file)
    locale = _select_locale(name, files_by_locale, request)
    for other_locale, other_files in files_by_locale.items():
        if other_locale != locale:
            skipped["other languages" if other_locale.language else "no language in path or header"] += other_files
    if locale is None:
        return []

    is_reversed = locale.is_language(request.source) and not locale.is_labelled(request.target)
    msgid_language = request.target if is_reversed else request.source
    if not msgid_language and locale.language != "en":
        msgid_language = _open_catalogue(files_by_locale[locale][0]).source_lang
    msgstr_language = locale.label if locale.language else request.target
    corpora = []
    for file in files_by_locale[locale]:
        # A header that contradicts the path would reverse the direction or label the text wrongly.
        header_language = _open_catalogue(file).target_lang
        try:
            if header_language and not is_same_language(header_language, locale.language):
                raise NotACorpusError
            corpus = _open_catalogue(file, msgid_language, msgstr_language, request.keeps_codes)
        except NotACorpusError:
            skipped["the header declares other languages"].append(file)
        else:
            corpora.append(corpus.reverse() if is_reversed else corpus)
    sides = ("msgstr", "msgid") if is_reversed else ("msgid", "msgstr")
    logger.info("%s: %d catalogue(s) of locale %s, source %s, target %s", name, len(corpora), locale.label, *sides)
    return corpora


def _find_locale(file: InputFile) -> CorpusSide:
    """Returns the locale in a path such as pt_BR/LC_MESSAGES/app.po, pt_BR/app.po or app.pt_BR.po, or the header's."""
    path = PurePath(file.path.absolute(), file.member or "")
    parts = path.parts[::-1]
    label = path.name.removesuffix(".gz").rsplit(".", 2)[-2]
    if "LC_MESSAGES" in parts[:-1]:
        label = parts[parts.index("LC_MESSAGES") + 1]
        if language := get_language_code(label):
            return CorpusSide(label, language)
    parent_locale = CorpusSide(path.parent.name, parse_language_label(path.parent.name))
    named_locale = CorpusSide(label, parse_language_label(label))
    if named_locale.language and not parent_locale.language:
        return named_locale
    header_language = _open_catalogue(file).target_lang
    for locale in (parent_locale, named_locale):  # these have the region, which `header_language` lacks
        if locale.language and (not header_language or locale.is_language(header_language)):
            return locale
    return CorpusSide(header_language or "unknown", header_language)


def _select_locale(
    name: str, files_by_locale: dict[CorpusSide, list[InputFile]], request: DirectionRequest
) -> CorpusSide | None:
    locales = [locale for locale in files_by_locale if locale.language]
    if not locales:
        return next(iter(files_by_locale), None)
    requested_names = [item for item in (request.target, request.source) if item]
    candidates = [] if requested_names else locales
    for requested in requested_names:
        matches = [locales[index] for index in find_matching_sides(locales, requested)]
        matches = [locale for locale in matches if is_compatible_language(locale.label, requested)]
        matches = [locale for locale in matches if locale.label == locale.language] or matches
        if len(matches) > 1 and matches[0].language != "en":
            raise make_variant_error(name, requested, matches)
        candidates += matches

    def is_translated(locale: CorpusSide) -> bool:
        return any(map(_has_translations, files_by_locale[locale]))

    # The msgids' own language often has a catalogue that is empty, or only has regional spellings if it is English.
    translated = [locale for locale in candidates if locale.language != "en" and is_translated(locale)]
    translated = translated or [locale for locale in candidates if locale.language == "en" and is_translated(locale)]
    if len(requested_names) == 2 and translated:
        english = CorpusSide("en", "en")
        omits_english = english in locales and not any(map(english.is_language, requested_names))
        if len(translated) > 1 or (omits_english and not is_translated(english)):
            raise UserError(
                f"{name}: the catalogues translate a third language, not {request.source} or {request.target}. "
                "Give the language of the msgids as --source-lang or --target-lang."
            )
    if len(translated) > 1:
        raise make_multilingual_error(name, translated)
    return translated[0] if translated else None


def _has_translations(file: InputFile) -> bool:
    return any(source != target for source, target in _open_catalogue(file).read())


def _open_catalogue(
    file: InputFile, msgid_language: str | None = None, msgstr_language: str | None = None, keeps_codes: bool = False
) -> Corpus:
    request = DirectionRequest(msgid_language, msgstr_language, is_quiet=True, keeps_codes=keeps_codes)
    return open_bilingual_file(file, request, LayoutOverrides())
