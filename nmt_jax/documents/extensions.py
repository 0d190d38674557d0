"""Which file extension names which format. Imports no parser, so that plain text does not wait for one."""

from pathlib import Path

from nmt_jax.errors import UserError

DOCUMENT_FORMATS = {
    extension: format_name
    for format_name, extensions in {
        "SubRip": ".srt",
        "WebVTT": ".vtt",
        "gettext PO": ".po .pot",
        "XLIFF": ".xlf .xliff .sdlxliff .mqxliff .mxliff",
        "Markdown": ".md .markdown .mdown .mkd",
        "HTML": ".html .htm .xhtml",
        "JSON": ".json .arb",
        "YAML": ".yaml .yml",
        "Android XML": ".xml",
        "Apple strings": ".strings",
        "Word": ".docx",
    }.items()
    for extension in extensions.split()
}
FILE_EXTENSIONS = (".txt", *DOCUMENT_FORMATS)  # those that are translated in a directory or an upload
# Formats that would be corrupted if they were translated line by line.
_UNSUPPORTED_EXTENSIONS = {
    extension
    for extensions in (
        ".csv .tsv .psv .jsonl .ndjson .parquet .arrow .xls .xlsx .xlsm .ods .numbers",
        ".ass .ssa .sub .sbv .smi .sami .ttml .dfxp .scc .stl .lrc",
        ".tmx .tbx .sdltm .mo .ts .qm .resx .resw .rc .properties .ftl .stringsdict .xcstrings .plist",
        ".json5 .jsonc .toml .ini .cfg .ipynb .sgm .sgml .svg .dita .php .js .jsx .tsx .vue .py .css",
        ".rst .adoc .asciidoc .tex .mdx .rmd .qmd .org",
        ".doc .docm .dotx .odt .rtf .pdf .epub .pages .ppt .pptx .odp .idml .eml .mht .mhtml",
        ".zip .gz .tgz .bz2 .xz .zst .7z .rar .tar .png .jpg .jpeg .gif",
    )
    for extension in extensions.split()
}


def get_format_name(path: Path) -> str | None:
    return DOCUMENT_FORMATS.get(path.suffix.lower())


def is_document(path: Path) -> bool:
    return get_format_name(path) is not None


def check_file_formats(input_path: Path | None, output_path: Path | None, *, json_lines: bool = False) -> None:
    """Refuses an input in an unsupported format, and an output whose extension names another format than is written."""
    if input_path and input_path.suffix.lower() in _UNSUPPORTED_EXTENSIONS:
        raise UserError(
            f"{input_path}: {input_path.suffix.lower()} files cannot be translated. Convert the file to plain text or "
            f"to one of {', '.join(dict.fromkeys(DOCUMENT_FORMATS.values()))}."
        )
    if output_path is None:
        return
    extension = output_path.suffix.lower()
    if input_path and (format_name := get_format_name(input_path)):
        is_expected, expected_extension = get_format_name(output_path) == format_name, input_path.suffix.lower()
    elif json_lines:
        format_name, expected_extension = "JSON Lines", ".jsonl"
        is_expected = extension in (".jsonl", ".ndjson", ".json", ".txt")
    else:
        format_name, expected_extension, is_expected = "plain text", ".txt", extension == ".txt"
    if not is_expected and (extension in FILE_EXTENSIONS or extension in _UNSUPPORTED_EXTENSIONS):
        raise UserError(
            f"--output {output_path} has the extension {extension}, but the output is {format_name}, and formats are "
            f"not converted. Use {expected_extension}."
        )
