"""XLIFF 1.2 and 2, with the dialects of memoQ and Trados."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

from nmt_jax.documents.formats.xliff_inline import InlineContent, TranslateState
from nmt_jax.documents.messages import MessageContext, build_message, is_icu_message
from nmt_jax.documents.segments import (
    TOOL_NAME,
    ApprovedTranslation,
    Document,
    Languages,
    Parts,
    Segment,
    Translation,
    Translations,
    get_codes,
    merge_review_notes,
    normalize_parts,
)
from nmt_jax.documents.source_text import check_declared_languages
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.xliff import (
    MEMOQ_STATUS,
    NEEDS_REVIEW_SUBSTATE,
    UNIT_TAGS,
    XliffSegment,
    XliffUnit,
    find_segment_markers,
    iterate_units,
)
from nmt_jax.file_io.xml_parsing import find_child, get_local_name, parse_tree

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class _UnfilledSegment(NamedTuple):
    unit: XliffUnit
    xliff_segment: XliffSegment
    content: InlineContent
    segments: list[Segment]  # several for an ICU message
    assemble_parts: Callable[[Translations], Parts]

    def get_translation(self, translations: Translations) -> Translation | None:
        if not all(segment in translations for segment in self.segments):
            return None
        parts = self.assemble_parts(translations)
        note, needs_review = merge_review_notes([translations[segment] for segment in self.segments])
        return Translation(parts, note, needs_review) if self.content.is_well_nested(parts) else None


def read_xliff(file: InputFile, languages: Languages) -> Document:
    content, bom_encoding = file.read_bytes(), file.read_bom_encoding()
    tree = parse_tree(content, str(file), bom_encoding or file.encoding)
    if get_local_name(tree.getroot()) != "xliff":
        raise UserError(f"{file} is XML, but not XLIFF. Export it again as XLIFF 1.2 or 2.")
    units = list(iterate_units(tree.iter(*(f"{{*}}{tag}" for tag in UNIT_TAGS))))
    for declared in dict.fromkeys(unit.get_languages() for unit in units):
        check_declared_languages(str(file), Languages(*declared), languages)
    unfilled = [item for unit in units for item in _find_unfilled_segments(unit, str(file), languages)]

    def serialize(translations: Translations) -> bytes:
        if not translations and (bom_encoding or file.encoding or tree.docinfo.encoding).lower() == "utf-8":
            return content
        _declare_target_language(tree.getroot(), languages.target)
        targets: dict[Element, dict[str | None, Element]] = {}
        for item in unfilled:
            if translation := item.get_translation(translations):
                _fill_segment(item, translation, targets)
        text = f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(tree, encoding="unicode")}\n'
        newline = "\r\n" if b"\r\n" in content[:4096].replace(b"\0", b"") else "\n"
        return ("\ufeff" * bool(bom_encoding) + text.replace("\n", newline)).encode()

    def list_approved() -> Iterator[ApprovedTranslation]:
        for unit in units:
            for segment in unit.iterate_segments() if unit.is_translatable else ():
                if segment.source is not None and segment.get_target_text() and not segment.is_fuzzy:
                    source, target = (
                        InlineContent(side, TranslateState(True), str(file)).parts for side in segment[:2]
                    )
                    yield ApprovedTranslation(_get_key(unit), source, target)

    return Document([segment for item in unfilled for segment in item.segments], serialize, list_approved)


def _get_key(unit: XliffUnit) -> str:
    return unit.element.get("resname") or unit.element.get("name") or unit.element.get("id") or ""


def _find_unfilled_segments(unit: XliffUnit, file_name: str, languages: Languages) -> Iterator[_UnfilledSegment]:
    if unit.element.get("{MQXliff}locked") in ("locked", "true"):
        return
    state = TranslateState(unit.is_translatable)
    is_target_segmented = bool(find_segment_markers(find_child(unit.element, "target")))
    for segment in unit.iterate_segments():
        if segment.source is None or (is_target_segmented and segment.target is None):
            continue
        for ignorable in reversed(_find_preceding_ignorables(segment.source)):  # may start or end an annotation
            InlineContent(ignorable, state, file_name)
        content = InlineContent(segment.source, state, file_name)
        is_locked = segment.trados_definition is not None and segment.trados_definition.get("locked") == "true"
        has_text = any(isinstance(part, str) and part.strip() for part in content.parts)
        if has_text and not is_locked and segment.is_unfilled():
            context = MessageContext(file_name, languages, _get_key(unit), segment.source.sourceline)
            yield _UnfilledSegment(unit, segment, content, *_build_segments(content, context))


def _build_segments(
    content: InlineContent, context: MessageContext
) -> tuple[list[Segment], Callable[[Translations], Parts]]:
    codes = get_codes(content.parts)
    arguments = {code: f"{{xliff_code_{index}}}" for index, code in enumerate(codes)}
    text = "".join(part if isinstance(part, str) else arguments[part] for part in content.parts)
    if not is_icu_message(text):
        segment = Segment(content.parts, context.key, context.line_number, is_writable=content.is_well_nested)
        return [segment], lambda translations: translations[segment].parts
    # As Angular exports them. Within the message, each inline code is an ICU argument.
    template, codes_by_argument = build_message(text, context), {name: code for code, name in arguments.items()}
    return template.segments, lambda translations: normalize_parts(
        codes_by_argument.get(piece, piece)
        for piece in re.split(r"(\{xliff_code_\d+\})", template.render(translations))
    )


def _find_preceding_ignorables(source: Element) -> list[Element]:
    """The sources of the <ignorable> elements between an XLIFF 2 segment and the previous one, the nearest first."""
    sources, sibling = [], source.getparent().getprevious()
    while sibling is not None and get_local_name(sibling) == "ignorable":
        sources += sibling.iterchildren("{*}source")
        sibling = sibling.getprevious()
    return sources


def _declare_target_language(root: Element, language: str | None) -> None:
    is_version_2 = bool(root.get("srcLang"))
    attribute = "trgLang" if is_version_2 else "target-language"
    for element in [root] if is_version_2 else root.iterchildren("{*}file"):
        if language and not element.get(attribute):
            element.set(attribute, language)


def _fill_segment(
    unfilled: _UnfilledSegment, translation: Translation, targets: dict[Element, dict[str | None, Element]]
) -> None:
    """`targets` caches the result of `_create_targets` for each <trans-unit> or <segment>."""
    unit, segment, content, *_ = unfilled
    assert segment.source is not None
    parent = segment.source.getparent() if unit.is_version_2 else unit.element
    if parent not in targets:
        targets[parent] = _create_targets(parent, is_segmented=segment.marker_id is not None)
    content.write_target(targets[parent][segment.marker_id], translation.parts)
    if unit.is_version_2:
        parent.set("state", "translated")
        if translation.needs_review:
            parent.set("subState", NEEDS_REVIEW_SUBSTATE)
    elif segment.trados_definition is not None:
        values = (
            {"conf": "Draft", "origin": "mt"} if translation.needs_review else {"conf": "Translated", "origin": "tm"}
        )
        segment.trados_definition.attrib.update(values)
    else:
        _set_version_1_state(parent, targets[parent][None], translation.needs_review)
    if translation.note:
        _add_note(unit, targets[parent][None], translation.note)


def _create_targets(parent: Element, is_segmented: bool) -> dict[str | None, Element]:
    """The <target>, under the key None, and its segment markers by id. Creates those that are absent."""
    segmented_source, target = find_child(parent, "seg-source"), find_child(parent, "target")
    if target is None:
        target = _insert_sibling(
            find_child(parent, "source") if segmented_source is None else segmented_source, "target"
        )
        if space := target.getprevious().get(_XML_SPACE):
            target.set(_XML_SPACE, space)
    if is_segmented and segmented_source is not None and not find_segment_markers(target):
        skeleton = deepcopy(segmented_source)
        for marker in find_segment_markers(skeleton).values():
            marker.text, marker[:] = None, []
        target.text, target[:] = skeleton.text, list(skeleton)
    return {None: target, **find_segment_markers(target)}  # type: ignore[dict-item]


def _set_version_1_state(unit: Element, target: Element, needs_review: bool) -> None:
    if needs_review:
        target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
        replaced = {MEMOQ_STATUS: "MachineTranslated", "approved": "no"}
    elif target.get("state") == "needs-review-translation":  # another segment of the unit needs review
        return
    else:
        target.attrib.update({"state": "translated", "state-qualifier": "exact-match"})
        replaced = {MEMOQ_STATUS: "PreTranslated"}
    unit.attrib.update({attribute: value for attribute, value in replaced.items() if attribute in unit.attrib})


def _add_note(unit: XliffUnit, target: Element, text: str) -> None:
    if not unit.is_version_2:
        note = _insert_sibling(target, "note")
        note.set("from", TOOL_NAME)
    else:
        if (notes := find_child(unit.element, "notes")) is None:
            notes = _make_element(target, "notes")
            next(unit.element.iterchildren("{*}originalData", "{*}segment", "{*}ignorable")).addprevious(notes)
        note = etree.SubElement(notes, _make_element(target, "note").tag, category=TOOL_NAME)
    note.text = text


def _make_element(neighbor: Element, name: str) -> Element:
    """An element in the namespace of `neighbor`."""
    return neighbor.makeelement(re.sub(r"[^}]+$", name, neighbor.tag))


def _insert_sibling(element: Element, name: str) -> Element:
    """Inserts an empty element after `element`, with the same indentation."""
    sibling, previous = _make_element(element, name), element.getprevious()
    sibling.tail, element.tail = element.tail, None
    element.addnext(sibling)
    element.tail = element.getparent().text if previous is None else previous.tail
    return sibling
