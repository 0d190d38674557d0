"""Updates a translated gettext catalog from its source, entry by entry, as msgmerge does."""

import re
from typing import NamedTuple

from nmt_jax.file_io.po import PoCatalog, PoEntry

type EntryKey = tuple[str | None, str]


class CatalogUpdate(NamedTuple):
    text: str
    edited_keys: set[EntryKey]


def update_catalog(source: PoCatalog, existing: PoCatalog, generated: PoCatalog | None) -> CatalogUpdate:
    """The existing catalog with the source's new entries, ready to be translated.

    An entry that is still as it was `generated` is reset to the source's, or removed if the source no longer has it.
    All other text stays.
    """
    remaining, unedited = _get_entry_texts(source), _get_entry_texts(generated) if generated else {}
    newline = "\r\n" if "\r\n" in existing.text else "\n"
    pieces, edited_keys, position = [], set(), 0
    for entry in existing.entries:
        key, text = _get_key(entry), existing.text[entry.start : entry.end]
        gap, source_text = existing.text[position : entry.start], remaining.pop(key, None)
        position = entry.end
        if entry.is_obsolete and source_text is None:
            pieces += [gap, text]
        elif unedited.get(key) != text.replace("\r\n", "\n"):
            edited_keys.add(key)
            pieces += [_revive_entry(gap + text) if entry.is_obsolete else gap + text]
        else:
            pieces += [gap, source_text.replace("\n", newline)] if source_text else [gap.rstrip()]
    added = "".join(f"\n\n{text}" for text in remaining.values()).replace("\n", newline)
    tail = existing.text[position:]
    return CatalogUpdate("".join([*pieces, tail.rstrip() + added + newline if added else tail]), edited_keys)


def remove_entries(catalog: PoCatalog, keys: set[EntryKey]) -> str:
    """The text of the other entries, without the header."""
    return "\n\n".join(text for key, text in _get_entry_texts(catalog).items() if key not in keys)


def _revive_entry(text: str) -> str:
    return re.sub(r"(?m)^#~ ?", "", text.replace("#~|", "#|"))


def _get_entry_texts(catalog: PoCatalog) -> dict[EntryKey, str]:
    entries = (entry for entry in catalog.entries if not entry.is_obsolete)
    return {_get_key(entry): catalog.text[entry.start : entry.end].replace("\r\n", "\n") for entry in entries}


def _get_key(entry: PoEntry) -> EntryKey:
    return entry.msgctxt, entry.msgid
