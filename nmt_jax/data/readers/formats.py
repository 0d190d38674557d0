"""Chooses a file's reader by its extension."""

from nmt_jax.data.corpus import Corpus, NotACorpusError
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.layout import LayoutOverrides
from nmt_jax.data.readers.records import open_json, open_parquet
from nmt_jax.data.readers.tables import open_table
from nmt_jax.file_io.input_files import InputFile

CATALOGUE_EXTENSIONS = {".po", ".pot"}
_JSON_EXTENSIONS = {".json", ".jsonl", ".ndjson"}
_WORKBOOK_EXTENSIONS = {".xlsx", ".xlsm"}
_XLIFF_EXTENSIONS = {".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"}
BILINGUAL_EXTENSIONS = {".csv", ".tsv", ".parquet", ".tmx"}.union(
    CATALOGUE_EXTENSIONS, _JSON_EXTENSIONS, _WORKBOOK_EXTENSIONS, _XLIFF_EXTENSIONS
)
UNSUPPORTED_EXTENSIONS = {
    *(".7z", ".bz2", ".rar", ".tar", ".tgz", ".xz", ".zip", ".zst"),
    *(".doc", ".docx", ".html", ".numbers", ".ods", ".odt", ".pdf", ".rtf", ".xls"),
    *(".arrow", ".mo", ".sdltm", ".sgm", ".srt", ".tbx", ".vtt", ".xml"),
}


def check_corpus_file(file: InputFile) -> None:
    """Raises UserError if the file has an unsupported format, exceeds the size limit or is empty."""
    if (extension := file.plain_name.suffix) in UNSUPPORTED_EXTENSIONS:
        raise NotACorpusError(f"{file}: {extension} files are not read as pairs. Give .tmx, .xlf, .xlsx, .csv or .txt.")
    file.check_gzip_size()
    if file.is_blank():
        raise NotACorpusError(f"{file} is empty. Give a file with sentence pairs in it.")


def open_bilingual_file(file: InputFile, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    """Imports a reader that needs a third-party parser only for its format. An unknown extension is delimited text."""
    check_corpus_file(file)
    extension = file.plain_name.suffix
    if extension in _JSON_EXTENSIONS:
        return open_json(file, request, overrides)
    if extension == ".parquet":
        return open_parquet(file, request, overrides)
    if extension in _WORKBOOK_EXTENSIONS:
        from nmt_jax.data.readers.workbook import open_workbook

        return open_workbook(file, request, overrides)
    if extension in _XLIFF_EXTENSIONS:
        from nmt_jax.data.readers.xliff import open_xliff

        return open_xliff(file, request)
    if extension in CATALOGUE_EXTENSIONS:
        from nmt_jax.data.readers.po import open_po

        return open_po(file, request)
    if extension == ".tmx":
        from nmt_jax.data.readers.tmx import open_tmx

        return open_tmx(file, request)
    return open_table(file, request, overrides)
