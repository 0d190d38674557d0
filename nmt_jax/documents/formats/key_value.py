"""What JSON and YAML share: string values under keys, some of which are the forms of a plural."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from nmt_jax.documents.messages import MessageContext, build_message, find_placeholders
from nmt_jax.documents.plurals import CATEGORIES, PluralEntry, build_plural_spans
from nmt_jax.documents.segments import Languages
from nmt_jax.documents.source_text import SourceText
from nmt_jax.documents.templates import Span, make_escaped_template

_MAX_KEY_LENGTH = 500  # in a segment's key path, which repeats the key of each ancestor
# i18next appends the category to the key. Rails has a mapping whose keys are categories.
_PLURAL_KEY = re.compile(rf"(|.*_)({'|'.join(CATEGORIES)})", re.DOTALL)


class StringValue(NamedTuple):
    parent: object  # identifies the mapping or sequence
    path: tuple[str, ...]  # its last item is the value's key
    key_span: tuple[int, int] | None  # None in a sequence
    start: int  # of the literal
    end: int
    value: str
    escape: Callable[[str], str]  # makes a literal
    delimiter: str  # between the members of `parent`


def find_value_spans(source: SourceText, values: Iterable[StringValue], languages: Languages) -> Iterator[Span]:
    def build_value(value: StringValue, count: int | None = None) -> Span:
        key = ".".join(name[:_MAX_KEY_LENGTH] for name in value.path)
        context = MessageContext(source.name, languages, key, source.get_line_number(value.start), count)
        template = build_message(value.value, context)
        literal = source.text[value.start : value.end]
        return Span(value.start, value.end, make_escaped_template(literal, value.value, template, value.escape))

    groups: dict[tuple[object, str], dict[str, StringValue]] = defaultdict(dict)
    parents_with_other_keys = set()
    for value in values:
        match = _PLURAL_KEY.fullmatch(value.path[-1]) if value.key_span else None
        written_key = source.text[slice(*value.key_span or (0, 0))]  # which may spell the category with escapes
        if match and match[2] in written_key and match[2] not in groups[value.parent, match[1]]:
            groups[value.parent, match[1]][match[2]] = value
        else:
            yield build_value(value)
        if not match or match[1]:
            parents_with_other_keys.add(value.parent)
    for (parent, stem), group in groups.items():
        if not _is_plural(stem, group) or (not stem and parent in parents_with_other_keys):
            yield from map(build_value, group.values())
            continue
        entries = {}
        for category, value in group.items():
            key_start, key_end = value.key_span or (0, 0)
            offset = source.text.rindex(category, key_start, key_end)
            placeholders = find_placeholders(value.value)
            entries[category] = PluralEntry(key_start, value.end, offset, placeholders, partial(build_value, value))
        yield from build_plural_spans(source.text, entries, languages, group["other"].delimiter)


def _is_plural(stem: str, group: dict[str, StringValue]) -> bool:
    """A lone `gender_other` is no plural, and ordinals have categories of their own."""
    if "other" not in group or stem.endswith("ordinal_"):
        return False
    return len(group) > 1 or any("count" in name for name in find_placeholders(group["other"].value))
