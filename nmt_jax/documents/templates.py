"""Composes a text document from spans. Only a span whose text changes is written anew; all else is copied."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from nmt_jax.documents.segments import Code, Parts, Segment, Translations, get_codes, has_letters


class Template(NamedTuple):
    """A piece of a document: its segments, and its text given their translations."""

    segments: list[Segment]
    render: Callable[[Translations], str]


class Span(NamedTuple):
    start: int
    end: int
    template: Template


def make_constant(text: str) -> Template:
    return Template([], lambda _: text)


def concatenate_templates(templates: Iterable[Template | str]) -> Template:
    items = list(templates)
    return Template(
        [segment for item in items if not isinstance(item, str) for segment in item.segments],
        lambda translations: "".join(item if isinstance(item, str) else item.render(translations) for item in items),
    )


def splice_spans(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> Template:
    """`text[start:end]`, with each span replaced by its template."""
    items: list[Template | str] = []
    for span in sorted(spans, key=lambda span: span[:2]):
        items += [text[start : span.start], span.template]
        start = span.end
    return concatenate_templates([*items, text[start:end]])


def make_segment_template(
    source: str, segment: Segment, write: Callable[[Parts], str], nested: Mapping[Code, Template] | None = None
) -> Template:
    """`source` is the segment's markup in the file. `nested` has the codes that contain text, as `<img alt>` does."""
    inner = {code: nested[code] for code in get_codes(segment.parts) if code in nested} if nested else {}

    def render(translations: Translations) -> str:
        parts = translations[segment].parts if segment in translations else segment.parts
        markups = {code: template.render(translations) for code, template in inner.items()}
        changed = {code: replace(code, markup=markup) for code, markup in markups.items() if markup != code.markup}
        if parts == segment.parts and not changed:
            return source
        return write(tuple(changed.get(part, part) if isinstance(part, Code) else part for part in parts))

    own_segments = [segment] if has_letters(segment.parts) else []
    return Template(own_segments + [found for template in inner.values() for found in template.segments], render)


def make_escaped_template(source: str, value: str, template: Template, escape: Callable[[str], str]) -> Template:
    """For a string literal `source` that unescapes to `value`, which `template` translates."""

    def render(translations: Translations) -> str:
        rendered = template.render(translations)
        return source if rendered == value else escape(rendered)

    return Template(template.segments, render)
