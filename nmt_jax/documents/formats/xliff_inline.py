"""Converts the content of an XLIFF <source> to parts, and a translation to the content of a <target>."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import Literal, NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

from nmt_jax.documents.segments import Code, CodeKind, Parts, check_nesting_depth, normalize_parts
from nmt_jax.file_io.inline_markup import is_break, is_tracked_deletion
from nmt_jax.file_io.xml_parsing import get_local_name

_CONTAINER_TAGS = ("g", "pc", "mrk")
_START_TAGS, _END_TAGS = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")


class _Tag(NamedTuple):
    type: Literal["start", "end", "leaf"]
    element: Element


type _Event = str | _Tag


class TranslateState:
    """Whether text is translatable. An annotation sets it until its end marker, which may be in a later segment."""

    def __init__(self, is_translatable: bool) -> None:
        self._values: dict[object, bool] = {None: is_translatable}  # by open annotation, the innermost last

    @property
    def is_translatable(self) -> bool:
        return next(reversed(self._values.values()))

    def apply_tag(self, tag: _Tag) -> None:
        element, name = tag.element, get_local_name(tag.element)
        if tag.type == "end" or name == "em":
            self._values.pop(element.get("startRef", "") if name == "em" else element, None)
        elif name in ("mrk", "sm", "g"):
            value = "no" if element.get("mtype") == "protected" else element.get("translate")
            if value:
                self._values[element.get("id", "") if name == "sm" else element] = value == "yes"


class InlineContent:
    def __init__(self, source: Element, state: TranslateState, file_name: str) -> None:
        self._events: dict[Code, list[_Event]] = {}
        starts_protected = not state.is_translatable
        flagged = [(_apply_event(event, state), event) for event in _iterate_events(source, file_name, depth=0)]
        groups = [(key, [event for _, event in group]) for key, group in groupby(flagged, lambda item: item[0])]
        parts: list[str | Code] = []
        for index, (is_translatable, events) in enumerate(groups):
            if is_translatable:
                for position, event in enumerate(events):
                    parts.append(event if isinstance(event, str) else self._add_tag_code(event, events, position))
                continue
            is_affix = (index == 0 and starts_protected) or (index == len(groups) - 1 and not state.is_translatable)
            kind = CodeKind.STANDALONE if is_affix else CodeKind.NAME
            code = Code("".join(map(_describe_event, events)), kind, is_ordered=is_affix or starts_protected)
            self._events[code] = events
            parts.append(code)
        self.parts = normalize_parts(parts)

    def is_well_nested(self, translation: Parts) -> bool:
        stack = []
        for event in self._expand_codes(translation):
            if isinstance(event, _Tag) and event.type == "start":
                stack.append(event.element)
            elif isinstance(event, _Tag) and event.type == "end" and not (stack and stack.pop() is event.element):
                return False
        return True

    def write_target(self, target: Element, translation: Parts) -> None:
        target.text, target[:] = None, []
        parent, previous = target, None
        for event in self._expand_codes(translation):
            if isinstance(event, str):
                if previous is None:
                    parent.text = (parent.text or "") + event
                else:
                    previous.tail = (previous.tail or "") + event
            elif event.type == "start":
                parent, previous = etree.SubElement(parent, event.element.tag, event.element.attrib), None
            elif event.type == "end":
                parent, previous = parent.getparent(), parent
            else:
                previous = deepcopy(event.element)
                previous.tail = None
                parent.append(previous)

    def _expand_codes(self, parts: Parts) -> Iterator[_Event]:
        for part in parts:
            yield from [part] if isinstance(part, str) else self._events[part]

    def _add_tag_code(self, tag: _Tag, events: list[_Event], position: int) -> Code:
        element, name = tag.element, get_local_name(tag.element)
        kind, pair_id = CodeKind.STANDALONE, ""
        if tag.type != "leaf":
            kind, pair_id = CodeKind.START if tag.type == "start" else CodeKind.END, name
        elif name in _START_TAGS or name in _END_TAGS:
            kind = CodeKind.START if name in _START_TAGS else CodeKind.END
            pair_id = "#" + (element.get("rid") or element.get("startRef") or element.get("id") or "")
        elif name in ("x", "ph") and not is_break(element) and _is_separate_word(events, position):
            kind = CodeKind.NAME
        code = Code(_describe_event(tag), kind, pair_id)
        self._events[code] = [tag]
        return code


def _iterate_events(parent: Element, file_name: str, depth: int) -> Iterator[_Event]:
    check_nesting_depth(depth, f"{file_name}, line {parent.sourceline}")
    if parent.text:
        yield parent.text
    for element in parent:
        if get_local_name(element) in _CONTAINER_TAGS and not is_tracked_deletion(element):
            yield _Tag("start", element)
            yield from _iterate_events(element, file_name, depth + 1)
            yield _Tag("end", element)
        else:
            yield _Tag("leaf", element)
        if element.tail:
            yield element.tail


def _apply_event(event: _Event, state: TranslateState) -> bool:
    """Whether the event is translatable. The markers around protected text belong to that text."""
    was_translatable = state.is_translatable
    if isinstance(event, _Tag):
        state.apply_tag(event)
    return was_translatable and state.is_translatable


def _describe_event(event: _Event) -> str:
    """A code's markup, which is the same for the corresponding codes of a source and its target."""
    if isinstance(event, str):
        return event
    name = get_local_name(event.element)
    identifier = event.element.get("id") or event.element.get("startRef") or ""
    return f"</{name}>" if event.type == "end" else f'<{name} id="{identifier}"{"/" * (event.type == "leaf")}>'


def _is_separate_word(events: list[_Event], position: int) -> bool:
    before = events[position - 1] if position else " "
    after = events[position + 1] if position + 1 < len(events) else " "
    if not (isinstance(before, str) and isinstance(after, str)):
        return False
    return (before[-1].isspace() or before[-1] in "('’\"“«") and not after[0].isalnum()
