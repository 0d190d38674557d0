"""The punctuation that a translation must keep: brackets, quotation marks, ellipses and a final colon."""

import re

from nmt_jax.safeguards.steps import Step, TranslateStep
from nmt_jax.text.masks import MASKS
from nmt_jax.text.scripts import is_cjk

# An optional ending, as in "file(s)". Its parentheses belong to one language's grammar.
INFLECTION_PATTERN = r"(?<=\w\w\w)\((?:e?s|e|e?n|x|[ao]s?|ne|le|in|nen)\)"
_DOUBLE_QUOTES = '"“”„«»「」『』《》'
_PAIRED = [re.compile(f"[{characters}]") for characters in ("()（）", r"\[\]【】［］", _DOUBLE_QUOTES)]
_MAY_BE_CHECKED = re.compile(rf"[()（）\[\]【】［］{_DOUBLE_QUOTES}‘‹…:：]|\B'|\. ?\.")
_INFLECTION = re.compile(INFLECTION_PATTERN)
_OPENING_SINGLE_QUOTE = re.compile(rf"(?<![^\s(\[：])['‘‹](?=[\w{MASKS}])")
_CLOSING_SINGLE_QUOTE = re.compile(rf"(?<=\S)['’›](?![\w{MASKS}]|\s?[{_DOUBLE_QUOTES}]\s?\w)")
_ELLIPSIS = re.compile(r"…++|\.{3,}+|\. \. \.")
_FINAL_MARK = re.compile(r"(?:…{1,9}|\.{3,9}|[:：]{1,2})\Z")
_DELIMITER = rf"«\s?|\s?»|{INFLECTION_PATTERN}(?P<inflection>)|[()（）\[\]【】［］{_DOUBLE_QUOTES}]|{_ELLIPSIS.pattern}"
_ENCLOSED = re.compile(
    r"""((?:[(\[（【"“„「『‘]|[«»]\s?)*+)(.*?)((?:[)\]）】"”“」』]|\s?[»«]|(?<=[.!?])['’]){0,4})""", re.DOTALL
)
_NATIVE_QUOTES = dict.fromkeys(["fr", "es", "it", "pt", "ca", "ro", "ru", "uk", "el"], "«»")
_NATIVE_QUOTES |= {"zh": "“”「」『』《》", "ja": "「」『』"}
_QUOTE_PAIRS = {"fr": ("«\xa0", "\xa0»"), "de": ("„", "“"), "ru": ("«", "»"), "uk": ("«", "»")}


def keeps_punctuation(source: str, translation: str) -> bool:
    """A translation may add a pair of quotation marks or brackets, and may change their style."""
    if not _MAY_BE_CHECKED.search(source + " " + translation):
        return True
    surpluses = [
        target_count - source_count
        for source_count, target_count in zip(_count_paired(source), _count_paired(translation), strict=True)
    ]
    return (
        all(surplus >= 0 and surplus % 2 == 0 for surplus in surpluses)
        and len(_ELLIPSIS.findall(translation)) >= len(_ELLIPSIS.findall(source))
        and _get_final_mark(source) in ("", _get_final_mark(translation))
    )


def remove_unpaired_punctuation(translation: str, source: str) -> str:
    """Removes a lone bracket or quotation mark of a type that the source does not have."""
    for pattern in _PAIRED:
        if len(pattern.findall(translation)) % 2 and not pattern.search(source):
            translation = re.sub(rf"(?<=[\w{MASKS}]){pattern.pattern}(?=[\w{MASKS}])", " ", translation)
            translation = pattern.sub("", translation)
    return translation


def split_at_punctuation(text: str) -> list[str]:
    """Parts that add up to `text`, with each bracket, quotation mark and ellipsis as a part of its own."""
    pattern = _DELIMITER
    if _count_single_quotes(text):
        pattern += f"|{_OPENING_SINGLE_QUOTE.pattern}|{_CLOSING_SINGLE_QUOTE.pattern}"
    parts, offset = [], 0
    for match in re.finditer(pattern, text):
        if match["inflection"] is None:
            parts += [text[offset : match.start()], match[0]]
            offset = match.end()
    return [part for part in [*parts, text[offset:]] if part]


def translate_inside_punctuation(text: str, target_lang: str | None, translate: TranslateStep) -> Step[str]:
    """Keeps enclosing brackets and quotation marks, and a final colon or ellipsis, from the model."""
    enclosed = _ENCLOSED.fullmatch(text)
    assert enclosed
    opening, body, closing = enclosed.groups()
    if any(pattern.search(opening) and pattern.search(body) for pattern in _PAIRED) or "‘" in opening:
        opening, body = "", opening + body
    if any(pattern.search(closing) and pattern.search(body) for pattern in _PAIRED) or _count_single_quotes(text):
        body, closing = body + closing, ""
    final_mark = match[0] if (match := _FINAL_MARK.search(body[-9:])) else ""
    core = body.removesuffix(final_mark).strip()
    if not core or core == text:
        return (yield from translate(text))
    translation = yield from translate(core)
    if final_mark and translation == core:
        translation = body
    elif final_mark:
        translation = translation.rstrip(" .。,，;:：") if core[-1] != "." else translation
        translation += localize_punctuation(final_mark, translation, target_lang)
    opening, closing = (localize_punctuation(marks, translation, target_lang) for marks in (opening, closing))
    return opening + translation + closing


def localize_punctuation(marks: str, translation: str, target_lang: str | None) -> str:
    """The source's punctuation, in the style of the target language and the width of `translation`'s script."""
    native = _NATIVE_QUOTES.get(target_lang or "", "")
    if target_lang:
        quotes = rf"«\s?|\s?»|[{_DOUBLE_QUOTES}]"
        marks = re.sub(quotes, lambda quote: quote[0] if quote[0].strip() in native else '"', marks)
    if any(map(is_cjk, translation)) and "::" not in marks:
        return marks.strip().translate(str.maketrans(",;:", "，；："))
    narrow = {"，": ", ", "、": ", ", "；": "; ", "：": ":", "،": ",", "（": "(", "）": ")"}
    marks = marks.replace("……", "…").translate(str.maketrans(narrow))
    return re.sub(r"^\s*(?=[;:](?!:))", "\xa0" * (target_lang == "fr"), marks)


def convert_straight_quotes(translation: str, target_lang: str | None) -> str:
    """Gives the marks that were kept from the model the same style as those that it wrote."""
    if '"' not in translation or target_lang not in _QUOTE_PAIRS:
        return translation
    opening, closing = _QUOTE_PAIRS[target_lang]
    translation = re.sub(r'(?<![^\s(\[])"(?=\S)', opening, translation)
    is_inch_mark = r"(?<!\d)" * (opening[0] not in translation)
    return re.sub(rf'(?<=\S){is_inch_mark}"(?!\w)', closing, translation)


def _count_paired(text: str) -> list[int]:
    text = _INFLECTION.sub("", text)
    parentheses, brackets, double_quotes = (len(pattern.findall(text)) for pattern in _PAIRED)
    return [parentheses, brackets, double_quotes + _count_single_quotes(text)]


def _count_single_quotes(text: str) -> int:
    """Only pairs count, because a lone one may be an apostrophe."""
    opening_count = len(_OPENING_SINGLE_QUOTE.findall(text))
    return opening_count and 2 * min(opening_count, len(_CLOSING_SINGLE_QUOTE.findall(text)))


def _get_final_mark(text: str) -> str:
    match = _FINAL_MARK.search(text.rstrip()[-9:])
    return "" if not match else ":" if match[0][0] in ":：" else "…"
