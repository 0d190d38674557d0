"""Reads a gettext catalog as a corpus."""

from collections.abc import Iterator

from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.readers.direction import CorpusSide, DirectionRequest, SkipCounts, choose_direction
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.keyed_text import KeyedText
from nmt_jax.file_io.po import parse_plural_rule, read_catalog
from nmt_jax.text.languages import get_language_code


def open_po(file: InputFile, request: DirectionRequest) -> Corpus:
    catalog = read_catalog(file)
    msgstr_side = CorpusSide("msgstr", get_language_code(catalog.get_header_field("Language")))
    msgid_side = CorpusSide("msgid", get_language_code(catalog.get_header_field("X-Source-Language")))
    is_reversed = msgstr_side.is_language(request.source)
    is_msgid_language_requested = (request.target and not request.of_model) if is_reversed else request.source
    # Most catalogs declare no source language. It is English by convention, unless the request names another.
    if not msgid_side.language and msgstr_side.language != "en" and not is_msgid_language_requested:
        msgid_side = CorpusSide("msgid", "en")
    direction = choose_direction(str(file), [msgid_side, msgstr_side], request, "as the file declares")
    # The forms for "1 file" and "3 files". In Arabic, for example, they are not the first two.
    rule = parse_plural_rule(catalog.header_text)
    singular_form, plural_form = (rule.forms[1], rule.forms[3]) if rule else (0, 1)

    def read_pairs(skip_counts: SkipCounts) -> Iterator[Pair]:
        for entry in catalog.entries:
            if entry.is_obsolete or entry.is_fuzzy:
                skip_counts["obsolete" if entry.is_obsolete else "fuzzy"] += 1
                continue
            forms = [(entry.msgid, 0)]
            if entry.msgid_plural:
                forms = [(entry.msgid, singular_form), (entry.msgid_plural, plural_form)]
            for msgid, form in forms:
                texts = msgid.strip(), entry.msgstr.get(form, "").strip()
                if request.keeps_codes and entry.msgctxt:
                    texts = KeyedText(texts[0], entry.msgctxt), KeyedText(texts[1], entry.msgctxt)
                if texts[1]:
                    yield texts[direction.source], texts[direction.target]
                else:
                    skip_counts["untranslated"] += 1

    return direction.build_corpus(read_pairs)
