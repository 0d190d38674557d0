"""gettext catalogs and templates. Only the entries that are filled change, so the diff is minimal."""

import re
from collections.abc import Iterator
from dataclasses import replace

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from nmt_jax.documents.messages import MessageContext, build_message
from nmt_jax.documents.placeholders import DEFAULT_SYNTAX, Syntax, get_gettext_syntax
from nmt_jax.documents.plurals import choose_plural_count, is_singular_form
from nmt_jax.documents.segments import (
    TOOL_NAME,
    ApprovedTranslation,
    Document,
    Languages,
    Translations,
    get_codes,
    merge_review_notes,
)
from nmt_jax.documents.source_text import SourceText, check_declared_languages
from nmt_jax.documents.templates import Span, Template, make_constant
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.po import PoCatalog, PoEntry, format_field, parse_plural_rule, read_catalog
from nmt_jax.text.languages import get_language_tag, is_compatible_language

_NOTE = re.compile(rf"(?m)^# {TOOL_NAME}: .*\n")


def read_po(file: InputFile, languages: Languages) -> Document:
    catalog = read_catalog(file)
    declared = Languages(*map(catalog.get_header_field, ("X-Source-Language", "Language")))
    is_template = _is_source_catalog(catalog, languages)
    declared = declared._replace(target=None) if is_template else declared
    check_declared_languages(str(file), declared, languages)
    languages = Languages(languages.source or declared.source, declared.target or languages.target)
    source = SourceText(str(file), catalog.text)  # UTF-8 without a byte-order mark, which msgfmt rejects
    header_text = _complete_header(catalog, languages.target, source.name, is_template)
    rule = parse_plural_rule(header_text)
    counts_by_form = (
        [[count for count, selected in enumerate(rule.forms) if selected == form] for form in range(rule.form_count)]
        if rule
        else []
    )
    entries = [entry for entry in catalog.entries if not entry.is_obsolete]

    def list_approved() -> Iterator[ApprovedTranslation]:
        for entry in entries:
            split_text = _get_syntax(entry).split_text
            for form, (msgid, _) in enumerate(_select_msgids(entry, counts_by_form)):
                if entry.msgstr.get(form) and not entry.is_fuzzy:
                    yield ApprovedTranslation(entry.msgctxt or "", split_text(msgid), split_text(entry.msgstr[form]))

    spans = [span for entry in entries if (span := _build_entry(source, entry, counts_by_form, languages))]
    if header_text != catalog.header_text:
        msgstr, header = format_field("msgstr", header_text, source.newline), catalog.header
        if header:
            spans.append(Span(header.msgstr_start, header.end, make_constant(msgstr)))
        else:
            spans.append(Span(0, 0, make_constant(source.newline.join(['msgid ""', msgstr, "", ""]))))
    return replace(source.build_document(spans), list_approved=list_approved)


def _is_source_catalog(catalog: PoCatalog, languages: Languages) -> bool:
    """Whether this is the source language's own catalog, without translations, which Django has for a template."""
    language = catalog.get_header_field("Language")
    return (
        is_compatible_language(language, languages.source)
        and not is_compatible_language(language, languages.target or language)
        and not any(text for entry in catalog.entries if not entry.is_obsolete for text in entry.msgstr.values())
    )


def _complete_header(catalog: PoCatalog, language: str | None, file_name: str, replaces_language: bool) -> str:
    """Fills in the fields that a template leaves blank, and the output's charset."""
    fields = {}
    locale = (get_language_tag(language or "") or "").replace("-", "_")
    if "charset=utf-8" not in catalog.get_header_field("Content-Type").lower():
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    if locale and (replaces_language or not catalog.get_header_field("Language")):
        fields["Language"] = locale
    has_plurals = any(entry.msgid_plural is not None and not entry.is_obsolete for entry in catalog.entries)
    has_rule = parse_plural_rule(catalog.header_text) is not None
    if (has_plurals and not has_rule) or (has_rule and replaces_language):
        try:
            fields["Plural-Forms"] = get_plural(locale or "?").plural_forms
        except (UnknownLocaleError, ValueError):
            raise UserError(
                f"{file_name} has plurals, and the target language's forms are unknown. Set its Plural-Forms header."
            ) from None
    text = catalog.header_text
    for name, value in fields.items():
        text, match_count = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}", text)
        if not match_count:
            text += "\n" * (text[-1:] not in ("", "\n")) + f"{name}: {value}\n"
    return text


def _get_syntax(entry: PoEntry) -> Syntax:
    return get_gettext_syntax(entry.flags) or DEFAULT_SYNTAX


def _select_msgids(entry: PoEntry, counts_by_form: list[list[int]]) -> list[tuple[str, int | None]]:
    """For each of the entry's forms, the text that it translates and an example count."""
    if entry.msgid_plural is None:
        return [(entry.msgid, None)]
    singular, plural = (
        sorted(code.markup for code in get_codes(_get_syntax(entry).split_text(text)))
        for text in (entry.msgid, entry.msgid_plural)
    )
    msgids: list[tuple[str, int | None]] = []
    for counts in counts_by_form:
        # msgfmt checks each form against msgid_plural, and lets only a form for few counts omit arguments.
        is_singular = is_singular_form(counts) and (
            singular == plural or (counts[-1] == 1 and _may_omit(entry, singular, plural))
        )
        msgids.append((entry.msgid, 1) if is_singular else (entry.msgid_plural, choose_plural_count(counts)))
    return msgids


def _may_omit(entry: PoEntry, singular: list[str], plural: list[str]) -> bool:
    syntax = get_gettext_syntax(entry.flags)
    if syntax is None:
        return True
    codes = get_codes(syntax.split_text(entry.msgid_plural or ""))
    if not any(code.is_ordered for code in codes):
        return set(singular) <= set(plural)
    # Arguments that are consumed in order can be omitted only at the end, and not from a Python tuple.
    leading = sorted(code.markup for code in codes[: len(singular)])
    return singular == leading and "python-format" not in entry.flags


def _build_entry(
    source: SourceText, entry: PoEntry, counts_by_form: list[list[int]], languages: Languages
) -> Span | None:
    """None if each of the entry's forms has a translation."""
    msgids = _select_msgids(entry, counts_by_form)
    line_number = source.get_line_number(entry.start)
    context = MessageContext(source.name, languages, entry.msgctxt or "", line_number, allows_access_key=True)
    templates = {
        form: build_message(msgid, context._replace(example_count=count), _get_syntax(entry))
        for form, (msgid, count) in enumerate(msgids)
        if msgid and not entry.msgstr.get(form)
    }
    if not templates:
        return None
    segments = [segment for template in templates.values() for segment in template.segments]

    def render(translations: Translations) -> str:
        if not all(segment in translations for segment in segments):
            return source.text[entry.start : entry.end]
        values = entry.msgstr | {form: template.render(translations) for form, template in templates.items()}
        keywords = ["msgstr"] if entry.msgid_plural is None else [f"msgstr[{form}]" for form in range(len(msgids))]
        fields = [format_field(keyword, values.get(form, ""), source.newline) for form, keyword in enumerate(keywords)]
        note, needs_review = merge_review_notes([translations[segment] for segment in segments])
        head = source.text[entry.start : entry.msgstr_start]
        if needs_review and not entry.is_fuzzy:
            head = _add_fuzzy_flag(head, entry, source.newline)
        if note:
            head = f"# {TOOL_NAME}: {note}{source.newline}" + _NOTE.sub("", head)
        return head + source.newline.join(fields)

    return Span(entry.start, entry.end, Template(segments, render))


def _add_fuzzy_flag(head: str, entry: PoEntry, newline: str) -> str:
    """`head` is the entry's text up to its msgstr."""
    if entry.flags_start < 0:
        offset = entry.body_start - entry.start
        return f"{head[:offset]}#, fuzzy{newline}{head[offset:]}"
    offset = entry.flags_start - entry.start + len("#,")
    has_flags = head[offset:].partition("\n")[0].strip()
    return f"{head[:offset]} fuzzy{',' if has_flags else ''}{head[offset:]}"
