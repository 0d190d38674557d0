"""Numbers, placeholders and tags: the values in which a text may differ from its match in a translation memory."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable

from nmt_jax.documents.segments import Code, Languages, Parts, get_codes, join_parts, normalize_parts
from nmt_jax.safeguards.context import Item
from nmt_jax.safeguards.numbers import localize_number
from nmt_jax.text.languages import get_language_code
from nmt_jax.text.masks import ItemKind

type Value = str | Code

_CODE_PATTERN = (
    r"</?[a-zA-Z\d][^<>]*+>|[$%#]?\{\{?+[^{}\s]*+\}\}?+|\{\{ [^{}]*+\}\}"
    r"|%(?<![\d%]%)(?:\d++\$|\(\w++\))?[-+#0]*+\d*+(?:\.\d++)?l{0,2}[a-zA-Z@](?![a-zA-Z])"
)
# Not the digits of a name or an ordinal, as in "MP3" and "21st".
_NUMBER_PATTERN = r"\d(?<![a-zA-Z\d_]\d)\d*+(?:[.,]\d++|[ \xa0\u202f]\d{3}(?!\d))*+(?![a-zA-ZÀ-ÿ])"
_VALUE = re.compile(f"({_CODE_PATTERN}|{_NUMBER_PATTERN})")
_may_have_value = re.compile(r"[\d<{%]").search
_NUMBER_SLOT, _CODE_SLOT = "\0", "\1"


def make_skeleton(text: str) -> str | None:
    """`text` with a slot in place of each value. None if it has no value."""
    if not _may_have_value(text) or len(pieces := _VALUE.split(text)) == 1:
        return None
    pieces[1::2] = map(_get_slot, pieces[1::2])
    return "".join(pieces)


def split_values(parts: Parts) -> tuple[str, list[Value]]:
    """A segment's skeleton, and its values in order."""
    pieces: list[str] = []
    values: list[Value] = []
    for part in parts:
        if isinstance(part, Code):
            pieces.append(_CODE_SLOT)
            values.append(part)
        elif skeleton := make_skeleton(part):
            pieces.append(skeleton)
            values += _VALUE.findall(part)
        else:
            pieces.append(part)
    return "".join(pieces), values


def insert_codes(text: str, source: Parts) -> Parts:
    """Replaces the markup of each of the source's codes in `text` with that code."""
    queues = _make_queues((code.markup, code) for code in get_codes(source) if code.markup)
    if not queues:
        return (text,)
    pieces: list = re.split(f"({'|'.join(map(re.escape, sorted(queues, key=len, reverse=True)))})", text)
    pieces[1::2] = [queues[markup].popleft() if queues[markup] else markup for markup in pieces[1::2]]
    return normalize_parts(pieces)


def replace_values(source: str, target: str, values: list[Value], languages: Languages) -> Parts | None:
    """The translation of `source` with `values` in place of its own. None unless each has one position in `target`."""
    old_values = _VALUE.findall(source)
    if len(old_values) != len(values):
        return None
    queues = _make_queues((_get_identity(old), (old, new)) for old, new in zip(old_values, values, strict=True))
    # A translation may reorder two equal numbers, so they cannot be told apart.
    if any(identity.isdecimal() and len({new for _, new in queue}) > 1 for identity, queue in queues.items()):
        return None
    pieces: list = _VALUE.split(target)
    for index in range(1, len(pieces), 2):
        if queue := queues.get(_get_identity(pieces[index])):
            old, new = queue.popleft()
            if new != old:
                pieces[index] = _localize_value(new, source, old, languages)
        elif not pieces[index][0].isdecimal() or queue is not None:  # a value that would keep its old form
            return None
    is_complete = all(old == new for queue in queues.values() for old, new in queue)
    return normalize_parts(pieces) if is_complete else None


def changes_plural_category(source: str, values: list[Value], language: str | None) -> bool:
    """Whether a new number may need other word forms than the one that it replaces, as 5 does for 2 in Russian."""
    from babel import Locale, UnknownLocaleError

    try:
        select_category = Locale.parse(_get_code(language) or "").plural_form
    except (UnknownLocaleError, ValueError):
        return False
    numbers = zip(_VALUE.findall(source), (join_parts([value]) for value in values), strict=True)
    return any(
        select_category(int(old[-9:])) != select_category(int(new[-9:]))
        for old, new in numbers
        if old.isdecimal() and new.isdecimal()
    )


def _get_slot(value: str) -> str:
    return _NUMBER_SLOT if value[0].isdecimal() else _CODE_SLOT


def _get_identity(value: str) -> str:
    """A number's separators differ between languages."""
    return re.sub(r"\D", "", value) if value[0].isdecimal() else value


def _localize_value(value: Value, source: str, old_value: str, languages: Languages) -> Value:
    if isinstance(value, Code) or not value[0].isdecimal():
        return value
    before, _, after = source.partition(old_value)  # the context tells a version from a decimal number
    item = Item(len(before), len(before) + len(value), ItemKind.COUNT)
    return localize_number(before + value + after, item, *map(_get_code, languages))


def _get_code(language: str | None) -> str | None:
    return language and get_language_code(language)


def _make_queues[T](items: Iterable[tuple[str, T]]) -> dict[str, deque[T]]:
    queues: dict[str, deque[T]] = defaultdict(deque)
    for key, item in items:
        queues[key].append(item)
    return dict(queues)
