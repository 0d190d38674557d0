"""Plain text, in which each line is a segment."""

import re

from nmt_jax.documents.segments import Document, Languages, Segment, join_parts
from nmt_jax.documents.source_text import read_source_text
from nmt_jax.documents.templates import Span, make_segment_template
from nmt_jax.file_io.input_files import InputFile


def read_plain_text(file: InputFile, _: Languages) -> Document:
    source = read_source_text(file)

    def build_line(line: re.Match[str]) -> Span:
        segment = Segment((line[0],), line_number=source.get_line_number(line.start()))
        return Span(*line.span(), make_segment_template(line[0], segment, join_parts))

    return source.build_document(map(build_line, re.finditer(r"[^\r\n]+", source.text)))
