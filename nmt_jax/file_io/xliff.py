"""The segments of XLIFF 1.2 and 2, with the dialects of memoQ and Trados."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lxml.etree import _Element as Element

from nmt_jax.file_io.inline_markup import extract_plain_text
from nmt_jax.file_io.xml_parsing import XML_LANG, find_child

UNIT_TAGS = ("trans-unit", "unit")
MEMOQ_STATUS = "{MQXliff}status"
NEEDS_REVIEW_SUBSTATE = "mt:needs-review"  # XLIFF 2 leaves substates to each tool

_NEW_STATES = {"new", "needs-translation"}
_UNSPECIFIED_STATE = "unspecified"  # XLIFF 2 defaults to "initial", but tools omit the state of finished segments too
_NOT_STARTED_STATES = {*_NEW_STATES, _UNSPECIFIED_STATE, "initial", "NotStarted"}
# A target that no translator has confirmed, or that a reviewer has rejected: what gettext calls fuzzy.
_FUZZY_STATES = {
    *("needs-adaptation", "needs-l10n", "needs-review-adaptation", "needs-review-l10n", "needs-review-translation"),
    *("initial", NEEDS_REVIEW_SUBSTATE),  # XLIFF 2
    *("Draft", "RejectedTranslation", "RejectedSignOff"),  # Trados
    *("PartiallyEdited", "AssembledFromFragments", "MachineTranslated", "Rejected"),  # memoQ
}


class XliffSegment(NamedTuple):
    source: Element | None
    target: Element | None
    state: str | None
    marker_id: str | None = None  # the `mid` of an XLIFF 1.2 segment in <seg-source>
    trados_definition: Element | None = None

    @property
    def is_fuzzy(self) -> bool:
        return self.state in _FUZZY_STATES

    def get_target_text(self) -> str:
        """Empty if the state says that the target is not a translation."""
        text = "" if self.state in _NEW_STATES else extract_plain_text(self.target)
        return "" if self.state == "NotStarted" and text == extract_plain_text(self.source) else text

    def is_unfilled(self) -> bool:
        """Whether the target is empty, or a copy of the source for a translator to overwrite."""
        text = extract_plain_text(self.target)
        return not text or (self.state in _NOT_STARTED_STATES and text == extract_plain_text(self.source))


class XliffUnit(NamedTuple):
    element: Element
    inherited: dict[str, str]  # the attributes of its ancestors, the nearest taking precedence

    @property
    def is_version_2(self) -> bool:
        return not self.element.tag.endswith("trans-unit")

    @property
    def is_translatable(self) -> bool:
        translate = self.element.get("translate", self.inherited.get("translate"))
        return translate != "no" and self.element.get("restype") != "x-gettext-domain-header"

    def get_languages(self) -> tuple[str | None, str | None]:
        source = self.inherited.get("source-language") or self.inherited.get("srcLang")
        target = self.inherited.get("target-language") or self.inherited.get("trgLang")
        return source, target or next((element.get(XML_LANG) for element in self.element.iter("{*}target")), None)

    def iterate_segments(self) -> Iterator[XliffSegment]:
        """Only direct children count: suggestions from a translation memory have a source and a target too."""
        unit = self.element
        if self.is_version_2:
            for segment in unit.iterchildren("{*}segment"):
                state = segment.get("state", _UNSPECIFIED_STATE)
                if (state, segment.get("subState")) == ("translated", NEEDS_REVIEW_SUBSTATE):
                    state = NEEDS_REVIEW_SUBSTATE
                yield XliffSegment(find_child(segment, "source"), find_child(segment, "target"), state)
            return
        target = find_child(unit, "target")
        state = unit.get(MEMOQ_STATUS) or (None if target is None else target.get("state"))
        whole = XliffSegment(find_child(unit, "source"), target, state)
        sources = find_segment_markers(find_child(unit, "seg-source"))
        targets = find_segment_markers(target) if sources else {}
        if not (sources and (targets or whole.is_unfilled())):
            yield whole
            return
        definitions = {definition.get("id"): definition for definition in unit.iterfind("{*}seg-defs/{*}seg")}
        for marker_id, source in sources.items():
            definition = definitions.get(marker_id.replace("_x0020_", " "))
            segment_state = state if definition is None else definition.get("conf", "NotStarted")
            yield XliffSegment(source, targets.get(marker_id), segment_state, marker_id, definition)


def iterate_units(elements: Iterable[Element]) -> Iterator[XliffUnit]:
    parent, inherited = None, {}
    for element in elements:
        if element.getparent() is not parent:
            parent = element.getparent()
            inherited = dict(item for ancestor in reversed([*element.iterancestors()]) for item in ancestor.items())
        yield XliffUnit(element, inherited)


def find_segment_markers(element: Element | None) -> dict[str, Element]:
    markers = () if element is None else element.iter("{*}mrk")
    return {marker.get("mid", ""): marker for marker in markers if marker.get("mtype") == "seg"}
