"""The inline elements of a TMX or XLIFF segment."""

import re

from lxml import etree

from nmt_jax.file_io.xml_parsing import get_local_name

# These represent the original document's codes. All others, such as <hi>, <g>, <pc> and <mrk>, contain text.
_CODE_TAGS = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
_FORMATTING_TAGS = {"g", "pc", "hi"}
_BREAK = re.compile(r"(?<![a-z])(br|lb|tab|line|linebreak|newline|nbsp)(?![a-z])|\n|\t", re.IGNORECASE)


def extract_plain_text(segment: etree._Element | None) -> str:
    if segment is None:
        return ""
    if not len(segment):
        return (segment.text or "").strip()
    parts = []
    walker = etree.iterwalk(segment, events=("start", "end", "comment", "pi"))
    for event, element in walker:
        if event != "start":
            parts.append("" if element is segment else element.tail or "")
        elif get_local_name(element) in _CODE_TAGS:
            walker.skip_subtree()
            if is_break(element):  # otherwise two words would be joined
                parts.append(" ")
        elif is_tracked_deletion(element):
            walker.skip_subtree()
        else:
            parts.append(element.text or "")
    return re.sub(" {2,}", " ", "".join(parts)).strip()


def extract_text_with_codes(segment: etree._Element | None) -> str:
    """An inline code becomes the markup that it contains, or else a tag such as `<x id="1"/>`."""
    if segment is None:
        return ""
    if not len(segment):
        return (segment.text or "").strip()
    parts = []
    walker = etree.iterwalk(segment, events=("start", "end", "comment", "pi"))
    for event, element in walker:
        name = get_local_name(element)
        if event != "start":
            parts += [f"</{name}>" * (name in _FORMATTING_TAGS), "" if element is segment else element.tail or ""]
        elif name in _CODE_TAGS:
            walker.skip_subtree()
            parts.append("".join(element.itertext()) or f'<{name} id="{_get_code_id(element)}"/>')
        elif is_tracked_deletion(element):
            walker.skip_subtree()
        else:
            parts += [f'<{name} id="{_get_code_id(element)}">' * (name in _FORMATTING_TAGS), element.text or ""]
    return "".join(parts).strip()


def _get_code_id(element: etree._Element) -> str:
    return next(filter(None, map(element.get, ("id", "startRef", "x", "i"))), "")


def is_break(code: etree._Element) -> bool:
    """Whether an inline code represents a line break or other whitespace."""
    return bool(_BREAK.search(" ".join([code.text or "", *code.values()])))


def is_tracked_deletion(element: etree._Element) -> bool:
    return element.get("mtype") == "x-sdl-deleted" or element.get("{MQXliff}tctype") == "del"
