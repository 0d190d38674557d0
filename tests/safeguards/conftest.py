import pytest

from nmt_jax.safeguards import translate_lines
from tests.safeguards.fakes import count_tokens, make_profile, make_search, translate_word_for_word


@pytest.fixture(scope="session")
def translate_detailed():
    """Translates a list of lines with a fake model, and asserts that no query exceeds `max_tokens`."""

    def translate(lines, model, max_tokens=30, languages=("fr", "en"), calls=None, missing_characters="", **options):
        calls = [] if calls is None else calls
        profile = make_profile(languages, max_tokens, missing_characters)
        translations = translate_lines(lines, make_search(model, calls), profile, **options)
        assert max(count_tokens([query.text for call in calls for query in call]), default=0) <= max_tokens
        return translations

    return translate


@pytest.fixture(scope="session")
def translate(translate_detailed):
    """Translates a line or a list of lines to text."""

    def translate_to_text(lines, model=translate_word_for_word, *arguments, **options):
        batch = [lines] if isinstance(lines, str) else lines
        texts = [translation.text for translation in translate_detailed(batch, model, *arguments, **options)]
        return texts[0] if isinstance(lines, str) else texts

    return translate_to_text
