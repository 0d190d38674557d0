"""XML parsing that never opens another file or URL, whatever the document references."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from lxml import etree

from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

# For both `etree.XMLParser` and `etree.iterparse`. `huge_tree` because CAT tools embed whole source documents;
# libxml2 still limits entity expansion.
_PARSER_OPTIONS: dict[str, Any] = {
    "resolve_entities": "internal",
    "load_dtd": False,
    "no_network": True,
    "huge_tree": True,
}

# Characters that XML 1.0 forbids, and that CAT tools export all the same.
_CONTROL_BYTES = bytes({*range(1, 32)} - {*b"\t\n\r"})
_CHARACTER_REFERENCE = re.compile(rb"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
_MAX_REFERENCE_BYTES = 12
_SENTINEL = "\ufdd0"  # a noncharacter, which XML allows
_SENTINEL_REFERENCE = "&#xFDD0;"


def stream_elements(file: InputFile, tags: Sequence[str]) -> Iterator[etree._Element]:
    """Yields each element with one of `tags`, in any namespace, in constant memory: only its ancestors are retained.

    A forbidden character does not fail the parse. `has_forbidden_character` detects it in an element's text.
    """
    with file.open() as stream, _convert_syntax_errors(str(file), file.encoding):
        encoding = file.read_bom_encoding() or file.encoding
        filtered = _ForbiddenCharacterFilter(stream, encoding)
        patterns = [f"{{*}}{tag}" for tag in tags]
        for _, element in etree.iterparse(filtered, tag=patterns, encoding=encoding and "utf-8", **_PARSER_OPTIONS):
            yield element
            element.clear()
            while element.getprevious() is not None and element.getparent() is not None:
                del element.getparent()[0]


def has_forbidden_character(text: str) -> bool:
    """For text from `stream_elements`. In a CDATA section the sentinel remains a reference."""
    return _SENTINEL in text or _SENTINEL_REFERENCE in text


def parse_tree(content: bytes, name: str, encoding: str | None = None) -> etree._ElementTree:
    """Parses a whole document, and retains all that is needed to serialize it again."""
    with _convert_syntax_errors(name, encoding):
        parser = etree.XMLParser(encoding=encoding, strip_cdata=False, **_PARSER_OPTIONS)
        return etree.fromstring(content, parser).getroottree()


def get_local_name(element: etree._Element) -> str:
    """The tag without its namespace. Empty for a comment or a processing instruction."""
    tag = element.tag
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def find_child(element: etree._Element, tag: str) -> etree._Element | None:
    """The first child with the local name `tag`. For a few children, a loop is faster than lxml's matcher."""
    for child in element:
        if child.tag == tag or get_local_name(child) == tag:
            return child
    return None


def _make_syntax_error(name: str, error: etree.XMLSyntaxError) -> UserError:
    remedy = "Correct that line, or export the file again."
    if "encoding" in error.msg.lower():
        remedy = "Specify the file's encoding with --encoding."
    elif "entity" in error.msg.lower():
        remedy = "Replace the entity with its text: external entities are never read."
    cause = " ".join(error.msg.partition(", line ")[0].split())
    return UserError(f"{name}, line {error.lineno}: not well-formed XML ({cause}).\n{remedy}")


class _ForbiddenCharacterFilter:
    """A binary stream in which a sentinel replaces each forbidden character. Given an encoding, it yields UTF-8."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        self._stream = codecs.EncodedFile(stream, "utf-8", encoding) if encoding else stream

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        for _ in range(_MAX_REFERENCE_BYTES):  # completes a reference that the block boundary would split
            if b"&" in block[-_MAX_REFERENCE_BYTES:].rpartition(b";")[2]:
                block += self._stream.read(1)
        if len(block.translate(None, _CONTROL_BYTES)) < len(block) and b"\0" not in block:  # NUL: UTF-16
            block = re.sub(b"[%s]" % _CONTROL_BYTES, _SENTINEL_REFERENCE.encode(), block)
        return _CHARACTER_REFERENCE.sub(_filter_reference, block)


def _filter_reference(match: re.Match[bytes]) -> bytes:
    code_point = int(match[1], 16) if match[1] else int(match[2])
    is_control = code_point < 32 and code_point not in b"\t\n\r"
    is_forbidden = is_control or 0xD800 <= code_point <= 0xDFFF or code_point in (0xFFFE, 0xFFFF)
    return _SENTINEL_REFERENCE.encode() if is_forbidden else match[0]


@contextmanager
def _convert_syntax_errors(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown. Try utf-8, utf-16, cp1252 or gb18030.") from None
    except UnicodeError as error:
        raise UserError(f"{name} cannot be decoded ({error}). Specify the file's encoding with --encoding.") from None
    except etree.XMLSyntaxError as error:
        raise _make_syntax_error(name, error) from None
