"""Decodes a binary stream into lines, for files and pipes alike."""

import codecs
from collections.abc import Iterator
from typing import IO

import webencodings

from nmt_jax.errors import UserError

MAX_LINE_CHARACTERS = 10_000_000
_BLOCK_BYTES = 2**17
_BOM = "\ufeff"


def read_line_batches(
    stream: IO[bytes], name: str, encoding: str | None = None, max_line_characters: int = MAX_LINE_CHARACTERS
) -> Iterator[list[str]]:
    """Yields the lines that each read of a buffered stream completes, so a pipe's lines come as soon as they arrive.

    A byte-order mark takes precedence over `encoding`, whose default is UTF-8. Lines keep their terminators. Only LF
    terminates a line: splitting at a stray CR or U+2028 would misalign a parallel corpus. A stream with no
    LF at all has its CRs converted to LF.
    """
    decoder = webencodings.IncrementalDecoder(_look_up_encoding(encoding or "utf-8"), "strict")
    partial_line: list[str] = []
    partial_length = line_count = 0
    at_eof = False
    while not at_eof:
        block = stream.read1(_BLOCK_BYTES)  # type: ignore[attr-defined]
        at_eof = not block
        # The decoder buffers input until it has 3 bytes, which would block a pipe whose first line is shorter.
        is_short_first_line = decoder.encoding is None and len(block) < 3 and block.endswith(b"\n")
        try:
            text = decoder.decode(block, final=at_eof or is_short_first_line)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_count += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise UserError(
                f"{name}, line {line_count + 1}: not valid {encoding or 'utf-8'}. "
                "Specify the file's encoding with --encoding, such as cp1252, utf-16-le or gb18030."
            ) from None

        if partial_length + len(text.partition("\n")[0]) > max_line_characters:
            raise UserError(
                f"{name}, line {line_count + 1}: longer than the limit of {max_line_characters:,} characters. "
                "Put one sentence or paragraph on each line, terminated by LF or CRLF."
            )
        complete_text, line_feed, remainder = (text, "", "") if at_eof else text.rpartition("\n")
        if line_feed or at_eof:
            complete_text = "".join([*partial_line, complete_text, line_feed])
            partial_line, partial_length = [], 0
            if at_eof and line_count == 0 and complete_text.count("\r") > 1:  # as in Excel's "CSV (Macintosh)"
                complete_text = complete_text.replace("\r", "\n")
            lines = _split_lines(complete_text)
            if line_count < 2 and "\0" in "".join(lines[: 2 - line_count]):
                raise UserError(
                    f"{name} contains NUL characters, so it is not plain text. "
                    "If it is UTF-16 without a byte-order mark, add --encoding utf-16-le or utf-16-be."
                )
            line_count += len(lines)
            if lines:
                yield lines
        partial_line.append(remainder)
        partial_length += len(remainder)


def get_bom_encoding(prefix: bytes) -> str | None:
    """Returns "utf-8", "utf-16le" or "utf-16be" if `prefix` starts with that encoding's byte-order mark."""
    fallback = webencodings.lookup("latin1")
    encoding = webencodings.decode(prefix[:3], fallback)[1]
    return None if encoding is fallback else str(encoding.name)


def _look_up_encoding(name: str) -> webencodings.Encoding:
    """Resolves Python's codec names, since the web's labels would turn latin-1 into cp1252."""
    try:
        "".encode(name)  # also rejects codecs that are not text encodings, such as base64
    except LookupError:
        raise UserError(f"--encoding {name} is unknown. Try utf-8, utf-16, cp1252 or gb18030.") from None
    return webencodings.Encoding(name, codecs.lookup(name))


def _split_lines(text: str) -> list[str]:
    # Files concatenated with `cat` have a byte-order mark at the start of later lines too.
    text = text.removeprefix(_BOM).replace(f"\n{_BOM}", "\n")
    *lines, unterminated_line = text.split("\n")
    return [f"{line}\n" for line in lines] + ([unterminated_line] if unterminated_line else [])
