"""Backslash escapes in Android and Apple string resources."""

import re

_ESCAPE = re.compile(r"(?P<units>(?:\\[uU][0-9a-fA-F]{4})++)|\\(?P<character>.)", re.DOTALL)
_UNESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPED = {"\n": r"\n", "\t": r"\t", "\\": r"\\"}


def unescape_string(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match["units"]:
            return bytes.fromhex(re.sub(r"\\[uU]", "", match["units"])).decode("utf-16-be", "replace")
        return _UNESCAPED.get(match["character"], match["character"])

    return _ESCAPE.sub(unescape, text)


def escape_string(text: str, quotes: str, unicode_prefix: str) -> str:
    def escape(match: re.Match[str]) -> str:
        character = match[0]
        return (
            f"\\{character}"
            if character in quotes
            else _ESCAPED.get(character, f"\\{unicode_prefix}{ord(character):04X}")
        )

    return re.sub(rf"[{quotes}\\\0-\x1f\ufffe\uffff]", escape, text)
