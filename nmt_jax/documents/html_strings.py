"""Translates HTML that is in memory, for the server."""

from nmt_jax.documents.translation import Translate, translate_segments


def translate_html(texts: list[str], translate: Translate) -> list[str]:
    """Translates pages or fragments in one batch."""
    from nmt_jax.documents.formats.html import parse_html

    templates = list(map(parse_html, texts))
    translations = translate_segments([segment for template in templates for segment in template.segments], translate)
    return [template.render(translations) for template in templates]


def extract_html_text(text: str) -> str:
    """The translatable text, without markup."""
    from nmt_jax.documents.formats.html import parse_html

    return " ".join(part for segment in parse_html(text).segments for part in segment.parts if isinstance(part, str))
