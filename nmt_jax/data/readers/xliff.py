"""Reads an XLIFF file as a corpus."""

from collections import Counter
from collections.abc import Iterator

from nmt_jax.data.corpus import Corpus
from nmt_jax.data.readers.direction import DirectionRequest, SkipCounts
from nmt_jax.data.readers.units import TranslationUnit, open_units
from nmt_jax.file_io.inline_markup import extract_plain_text, extract_text_with_codes
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.xliff import UNIT_TAGS, XliffUnit, iterate_units
from nmt_jax.file_io.xml_parsing import has_forbidden_character, stream_elements


def open_xliff(file: InputFile, request: DirectionRequest) -> Corpus:
    def read_units(skip_counts: SkipCounts) -> Iterator[TranslationUnit]:
        for unit in iterate_units(stream_elements(file, UNIT_TAGS)):
            source_label, target_label = _get_side_labels(unit)
            for segment in unit.iterate_segments():
                source, target, skip_reason = extract_plain_text(segment.source), segment.get_target_text(), None
                if request.keeps_codes and source and target:
                    source, target = extract_text_with_codes(segment.source), extract_text_with_codes(segment.target)
                if not unit.is_translatable:
                    skip_reason = "not to be translated"
                elif target and segment.is_fuzzy:
                    skip_reason = "fuzzy"
                elif has_forbidden_character(source + target):
                    skip_reason = "corrupt"
                if source and skip_reason:
                    skip_counts[skip_reason] += 1
                    source = target = ""
                yield {source_label: source, target_label: target}

    first_unit: TranslationUnit = next(read_units(Counter()), {})
    return open_units(str(file), read_units, request, next(iter(first_unit), None))


def _get_side_labels(unit: XliffUnit) -> tuple[str, str]:
    source, target = unit.get_languages()
    source, target = source or "source", target or "target"
    return source, target if target.lower() != source.lower() else f"{target} (target)"
