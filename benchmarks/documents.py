"""Times each document format without a model: parsing, checking the translations and writing.

python benchmarks/documents.py [--entries 100 2000 20000] [--extensions .po .md]
"""

import argparse
import io
import tempfile
import time
import zipfile
from pathlib import Path

from nmt_jax.documents import read_document, translate_segments

WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
# For each extension: the text before the entries, one entry, and the text after them.
TEMPLATES = {
    ".srt": ("", "{0}\n00:00:01,000 --> 00:00:02,000\nLe <i>chat</i> {0} dort\ndevant la porte.\n\n", ""),
    ".vtt": ("WEBVTT\n\n", "00:01.000 --> 00:02.000\nLe <i>chat</i> {0} dort\ndevant la porte.\n\n", ""),
    ".po": ("", '#, c-format\nmsgid "Le chat {0} dort devant la porte de %s."\nmsgstr ""\n\n', ""),
    ".xlf": (
        '<xliff version="1.2"><file source-language="fr"><body>',
        '<trans-unit id="{0}"><source>Le <g id="1">chat</g> {0} dort devant la porte.</source></trans-unit>\n',
        "</body></file></xliff>",
    ),
    ".md": ("", "Le *chat* {0} dort\ndevant la [porte](a.md).\n\n", ""),
    ".html": ("<body>", '<p class="a">Le <b>chat</b> {0} dort devant la porte.</p>\n', "</body>"),
    ".json": ("{", '"key{0}": "Le chat {0} dort devant la porte de {{name}}.",\n', '"last": 0}'),
    ".arb": ("{", '"key{0}": "{{n, plural, one {{# chat en {0}}} other {{# chats en {0}}}}}",\n', '"last": 0}'),
    ".yaml": ("", "key{0}: Le chat {0} dort devant la porte de %{{name}}.\n", ""),
    ".xml": ("<resources>", '<string name="key{0}">Le chat {0} dort chez l\\\'ami de %1$s.</string>\n', "</resources>"),
    ".strings": ("", '"key{0}" = "Le chat {0} dort devant la porte de %@.";\n', ""),
    ".docx": (
        f'<w:document xmlns:w="{WORD_NAMESPACE}"><w:body>',
        "<w:p><w:r><w:t>Le chat {0} dort devant la </w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>porte</w:t></w:r></w:p>",
        "</w:body></w:document>",
    ),
}


def make_content(extension: str, entry_count: int) -> bytes:
    prefix, entry, suffix = TEMPLATES[extension]
    content = (prefix + "".join(map(entry.format, range(entry_count))) + suffix).encode()
    if extension != ".docx":
        return content
    archive_bytes = io.BytesIO()
    with zipfile.ZipFile(archive_bytes, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", content)
    return archive_bytes.getvalue()


def measure_seconds(path: Path) -> float:
    def translate(texts: list[str]) -> list[str]:
        return [text.replace("chat", "cat") for text in texts]

    start = time.perf_counter()
    document = read_document(path, source_lang="fr", target_lang="en")
    document.render(translate_segments(document.segments, translate))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, nargs="+", default=[100, 2_000, 20_000])
    parser.add_argument("--extensions", nargs="+", choices=TEMPLATES, default=list(TEMPLATES))
    arguments = parser.parse_args()
    print("| format |", " | ".join(f"{count:,} entries" for count in arguments.entries), "|")
    print("| --- " * (len(arguments.entries) + 1) + "|")
    with tempfile.TemporaryDirectory() as directory:
        for extension in arguments.extensions:
            path, seconds = Path(directory, f"document{extension}"), []
            for entry_count in [1, *arguments.entries]:  # the first run imports the parser, and is not reported
                path.write_bytes(make_content(extension, entry_count))
                seconds.append(measure_seconds(path))
            print(f"| `{extension}` |", " | ".join(f"{value:.3f}" for value in seconds[1:]), "|", flush=True)


if __name__ == "__main__":
    main()
