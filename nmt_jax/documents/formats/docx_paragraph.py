"""Converts a WordprocessingML paragraph to parts, and rebuilds its runs from a translation.

The most common run formatting is the paragraph's default. Any other is a pair of codes, as a hyperlink is.
"""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

from nmt_jax.documents.segments import Code, CodeKind, Parts, check_nesting_depth, normalize_parts
from nmt_jax.file_io.xml_parsing import find_child, get_local_name

_CONTAINER_TAGS = {"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "customXml", "dir", "bdo"}
_VALUE_TAGS = {"fldSimple", "oMath"}
# Results of Word's spelling check and layout, which are invalid once the text changes.
_CACHE_TAGS = {"proofErr", "lastRenderedPageBreak"}
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class _Item(NamedTuple):
    """A child of a run, or a child of a paragraph or container that is not a run."""

    element: Element
    run: Element | None = None


class _Style(NamedTuple):
    properties: Element | None  # <w:rPr>


type _Action = list[_Item] | _Style | Element  # to insert the items, or to enter or leave the style or the container


class Paragraph:
    def __init__(self, element: Element, part_name: str) -> None:
        self._element, self._part_name = element, part_name
        self._namespace = element.tag.removesuffix("p")
        self._actions: dict[Code, _Action] = {}
        self._containers: list[Element] = []
        self._container_styles: dict[Element, _Style] = {}
        self.parts = normalize_parts(self._read_container(element, depth=0))

    def write_parts(self, parts: Parts) -> None:
        """Moves the original elements, so that a paragraph within a text box can be written before or after."""
        for container in self._containers:
            container[:] = filter(_is_properties, list(container))
        parents, styles = [self._element], [self._container_styles[self._element]]
        for part in parts:
            if isinstance(part, str):
                text = etree.SubElement(self._add_run(parents[-1], styles[-1].properties), f"{self._namespace}t")
                text.text = part
                text.set(_XML_SPACE, "preserve")
            elif isinstance(action := self._actions[part], list):
                for item in action:
                    parent = (
                        parents[-1] if item.run is None else self._add_run(parents[-1], find_child(item.run, "rPr"))
                    )
                    parent.append(item.element)
            elif part.kind is CodeKind.END:
                styles.pop()
                if not isinstance(action, _Style):
                    parents.pop()
            elif isinstance(action, _Style):
                styles.append(action)
            else:
                parents[-1].append(action)
                parents.append(action)
                styles.append(self._container_styles[action])

    def _add_run(self, parent: Element, properties: Element | None) -> Element:
        run = etree.SubElement(parent, f"{self._namespace}r")
        if properties is not None:
            run.append(deepcopy(properties))
        return run

    def _add_code(self, markup: str, kind: CodeKind, action: _Action, pair_id: str = "") -> Code:
        code = Code(markup, kind, pair_id, is_ordered=kind is CodeKind.STANDALONE)
        self._actions[code] = action
        return code

    def _read_container(self, container: Element, depth: int) -> Iterator[str | Code]:
        check_nesting_depth(depth, self._part_name)
        self._containers.append(container)
        groups = list(_group_fields(list(_iterate_items(container))))
        style_keys = [_get_style_key(items[0]) if kind is None else None for kind, items in groups]
        lengths: Counter[str] = Counter()
        styles = {"": _Style(None)}
        for key, (_, items) in zip(style_keys, groups, strict=True):
            if key is not None:
                lengths[key] += len(items[0].element.text or "")
                styles.setdefault(key, _Style(find_child(items[0].run, "rPr")))
        default_key = max(lengths, key=lengths.__getitem__, default="")
        self._container_styles[container] = styles[default_key]
        for key, keyed_groups in groupby(zip(style_keys, groups, strict=True), lambda pair: pair[0]):
            adjacent = [group for _, group in keyed_groups]
            if key is None:
                for kind, items in adjacent:
                    yield from self._read_markup(kind or CodeKind.STANDALONE, items, depth)
                continue
            text = "".join(items[0].element.text or "" for _, items in adjacent).replace("\n", " ")
            if key == default_key:
                yield text
            else:
                yield self._add_code("<r>", CodeKind.START, styles[key], "r")
                yield text
                yield self._add_code("</r>", CodeKind.END, styles[key], "r")

    def _read_markup(self, kind: CodeKind, items: list[_Item], depth: int) -> Iterator[str | Code]:
        element, name = items[0].element, get_local_name(items[0].element)
        if name in _CONTAINER_TAGS:
            yield self._add_code(f"<{name}>", CodeKind.START, element, name)
            yield from self._read_container(element, depth + 1)
            yield self._add_code(f"</{name}>", CodeKind.END, element, name)
        else:
            yield self._add_code(f"<{name}/>", kind, items, name)


def _is_properties(element: Element) -> bool:
    return get_local_name(element).endswith("Pr")


def _iterate_items(container: Element) -> Iterator[_Item]:
    for child in container:
        is_run = get_local_name(child) == "r"
        for element in child if is_run else [child]:
            if not _is_properties(element) and get_local_name(element) not in _CACHE_TAGS:
                yield _Item(element, child if is_run else None)


def _group_fields(items: list[_Item]) -> Iterator[tuple[CodeKind | None, list[_Item]]]:
    """Yields each code's kind and items, and None with each <w:t>.

    Word recomputes a field's result, so a field is one code, except that the text of a hyperlink is translated.
    """
    field_ends, open_fields, separators = {}, [], {}
    for index, item in enumerate(items):
        if (field_type := _get_field_type(item.element)) == "begin":
            open_fields.append(index)
        elif field_type == "separate" and open_fields:
            separators[open_fields[-1]] = index
        elif field_type == "end" and open_fields:
            field_ends[open_fields.pop()] = index
    index, link_ends = 0, set()
    while index < len(items):
        name, end = get_local_name(items[index].element), index
        kind = None if name == "t" else CodeKind.NAME if name in _VALUE_TAGS else CodeKind.STANDALONE
        if index in field_ends:
            kind, end = CodeKind.NAME, field_ends[index]
            instruction = "".join(item.element.text or "" for item in items[index : separators.get(index, index)])
            if instruction.lstrip().startswith("HYPERLINK"):
                link_ends.add(end)
                kind, end = CodeKind.START, separators[index]
        elif index in link_ends:
            kind = CodeKind.END
        elif index in separators:  # a field that continues in later paragraphs, such as a table of contents
            end = separators[index]
        yield kind, items[index : end + 1]
        index = end + 1


def _get_field_type(element: Element) -> str | None:
    if get_local_name(element) != "fldChar":
        return None
    return element.get(element.tag + "Type")


def _get_style_key(item: _Item) -> str:
    """Equal for runs that look the same. Word splits a run wherever its proofing language changes."""
    properties = find_child(item.run, "rPr")
    visible = (
        element
        for element in ([] if properties is None else properties.iterdescendants())
        if get_local_name(element) not in ("", "lang", "noProof")
    )
    return "".join(f"{element.tag}{sorted(element.items())}" for element in visible)
