"""A string that carries its context from a corpus reader to a translation memory."""

from typing import Self


class KeyedText(str):
    """A text with its `msgctxt` or resource name. Code that needs no context handles it as any string."""

    key: str

    def __new__(cls, text: str, key: str) -> Self:
        instance = super().__new__(cls, text)
        instance.key = key
        return instance
