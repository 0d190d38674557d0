import io
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.errors import UserError
from nmt_jax.file_io.text_decoding import get_bom_encoding, read_line_batches


def make_pipe(blocks):
    """Returns a stream that gives one block for each read, and fails on a read beyond them."""
    return SimpleNamespace(read1=lambda _: blocks.pop(0))


@given(st.text("aé中😀\n\u2028", max_size=20), st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]), st.integers(1, 9))
def test_read_line_batches_is_independent_of_block_boundaries(text, encoding, block_size):
    content = f"\ufeff{text}".encode(encoding)
    blocks = [content[start : start + block_size] for start in range(0, len(content), block_size)]
    lines = [line for batch in read_line_batches(make_pipe([*blocks, b""]), "pipe") for line in batch]
    assert lines == io.StringIO(text, newline="\n").readlines()


@pytest.mark.parametrize("line", ["\n", "a\n", "Il pleut.\r\n"])
def test_read_line_batches_yields_a_line_without_reading_further(line):
    assert next(read_line_batches(make_pipe([line.encode()]), "pipe")) == [line]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Il pleut.\n", "Да\nНет\n", "下雨了。\n", "été\n"])
def test_utf16_without_bom_needs_the_encoding_flag(text, encoding):
    with pytest.raises(UserError, match="--encoding"):
        list(read_line_batches(io.BytesIO(text.encode(encoding)), "a.txt"))
    assert "".join(next(read_line_batches(io.BytesIO(text.encode(encoding)), "a.txt", encoding))) == text


@pytest.mark.parametrize("encoding", ["ansii", "base64"])
def test_read_line_batches_rejects_unknown_encodings(encoding):
    with pytest.raises(UserError, match=f"--encoding {encoding} is unknown"):
        next(read_line_batches(io.BytesIO(b"a\n"), "a.txt", encoding))


def test_get_bom_encoding_returns_none_without_a_bom():
    assert [get_bom_encoding(prefix) for prefix in (b"", b"abc", b"\xff\xfea")] == [None, None, "utf-16le"]
