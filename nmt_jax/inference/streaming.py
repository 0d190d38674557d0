"""Translates a stream of lines in constant memory, without waiting for lines that have not arrived."""

import os
from collections.abc import Callable
from typing import IO

from tqdm import tqdm

from nmt_jax.file_io.text_decoding import read_line_batches


def translate_stream(
    source: IO[bytes], sink: IO[bytes], translate: Callable[[list[str]], list[str]], encoding: str | None = None
) -> None:
    """Reads a buffered binary stream and writes UTF-8. Each line keeps its terminator, LF or CRLF."""
    size = os.fstat(source.fileno()).st_size if source.seekable() else None
    is_interactive = source.isatty() or sink.isatty()
    with tqdm(total=size, unit="B", unit_scale=True, disable=is_interactive or None, leave=False, delay=1) as progress:
        for lines in read_line_batches(source, source.name, encoding):
            translations = translate([line.removesuffix("\n").removesuffix("\r") for line in lines])
            terminators = ("\r\n" if line.endswith(("\r\n", "\r")) else "\n" for line in lines)
            sink.write("".join(text + end for text, end in zip(translations, terminators, strict=True)).encode())
            sink.flush()
            progress.update(source.tell() - progress.n if size else len("".join(lines).encode()))
