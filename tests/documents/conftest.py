import pytest

from nmt_jax.documents import read_document, translate_segments
from tests.documents.translators import convert_to_uppercase
from tests.safeguards.fakes import make_translate


@pytest.fixture(scope="session")
def translate_bytes(tmp_path_factory):
    """Translates a file. `model` maps a text to its translation, or a sentence if `has_safeguards`."""
    directory = tmp_path_factory.mktemp("documents")

    def translate_file(
        name, content, model=convert_to_uppercase, languages=("fr", "en"), encoding=None, has_safeguards=False
    ):
        path = directory / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        translate = make_translate(model, languages) if has_safeguards else lambda texts: list(map(model, texts))
        source_lang, target_lang = languages
        document = read_document(path, source_lang=source_lang, target_lang=target_lang, encoding=encoding)
        return document.render(translate_segments(document.segments, translate))

    return translate_file


@pytest.fixture(scope="session")
def translate_text(translate_bytes):
    return lambda *arguments, **options: translate_bytes(*arguments, **options).decode()
