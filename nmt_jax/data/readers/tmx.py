"""Reads a TMX translation memory as a corpus."""

from collections.abc import Iterator

from nmt_jax.data.corpus import Corpus
from nmt_jax.data.readers.direction import DirectionRequest, SkipCounts
from nmt_jax.data.readers.units import TranslationUnit, open_units
from nmt_jax.file_io.inline_markup import extract_plain_text, extract_text_with_codes
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.xml_parsing import XML_LANG, find_child, has_forbidden_character, stream_elements


def open_tmx(file: InputFile, request: DirectionRequest) -> Corpus:
    extract_text = extract_text_with_codes if request.keeps_codes else extract_plain_text

    def read_units(skip_counts: SkipCounts) -> Iterator[TranslationUnit]:
        for element in stream_elements(file, ["tu"]):
            unit: TranslationUnit = {}
            for variant in element.iterchildren("{*}tuv"):
                if language := variant.get(XML_LANG) or variant.get("lang"):  # `lang` before TMX 1.3
                    unit.setdefault(language, extract_text(find_child(variant, "seg")))
            if has_forbidden_character("".join(unit.values())):
                skip_counts["corrupt"] += 1
                unit = dict.fromkeys(unit, "")
            yield unit

    return open_units(str(file), read_units, request, _read_source_language(file))


def _read_source_language(file: InputFile) -> str | None:
    for element in stream_elements(file, ["header", "tu"]):
        language = element.get("srclang", "*all*")
        if language.lower() != "*all*":
            return str(language)
        if element.tag.endswith("tu"):
            break
    return None
