"""The placeholder syntaxes of message strings: one for each gettext format flag, and a default."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from nmt_jax.documents.segments import Code, CodeKind, Parts, get_codes, join_parts, normalize_parts, replace_all

_COUNT_NAME = re.compile(
    r"(?<!ac)count(?!r)|num|total|\b(?:n|nb)\b|^%[^{]*[diuf]$|^%L?n$|^~D$|:[^{}:]*[df]}$", re.IGNORECASE
)
# Directives may move if each names or numbers its argument.
_ADDRESSED = re.compile(r"%(?:\d+\$|\(|[<{]\w+[>}%]|L?\d+$|L?n$|\d+%$|\w\w+%$|[^\[]*\[\d)|\{\{?[^:!}]|\$|@|\w")
_STANDALONE = re.compile(r"~[%&\n]|%[<>]$|\x1b|[|{}]$")


@dataclass(frozen=True)
class Syntax:
    """`directive` also matches a stray special character, so that a translation that adds one is detected."""

    directive: str
    escapes: tuple[tuple[str, str], ...] = ()  # a literal character, and how it is written

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        escapes = [re.escape(escaped) for _, escaped in self.escapes]
        return re.compile("(" + "|".join([*escapes, self.directive, r"\x1b\[[\d;]*+[a-zA-Z]"]) + ")", re.DOTALL)

    def split_text(self, text: str) -> Parts:
        literals = {escaped: literal for literal, escaped in self.escapes}
        pieces = self._pattern.split(text)
        arguments = [piece for piece in pieces[1::2] if piece not in literals and not _STANDALONE.match(piece)]
        is_ordered = not all(map(_ADDRESSED.match, arguments))
        pieces[1::2] = [literals.get(piece) or _make_code(piece, is_ordered) for piece in pieces[1::2]]
        return normalize_parts(pieces)

    def escape_text(self, text: str) -> str:
        return replace_all(text, self.escapes)

    def write_parts(self, parts: Parts) -> str:
        return join_parts(parts, self.escape_text)

    def is_writable(self, parts: Parts) -> bool:
        """Whether the written message has exactly the directives of `parts`, when it is parsed again."""
        parsed = self.split_text(self.write_parts(parts))
        return [code.markup for code in get_codes(parsed)] == [code.markup for code in get_codes(parts)]


def _make_code(directive: str, is_ordered: bool) -> Code:
    if _STANDALONE.match(directive):
        return Code(directive, CodeKind.STANDALONE, is_ordered=True)
    kind = CodeKind.NUMBER if "/" not in directive and _COUNT_NAME.search(directive) else CodeKind.NAME
    return Code(directive, kind, is_ordered=is_ordered)


_PERCENT = (("%", "%%"),)
_WIDTH = r"(?:\*(?:\d++\$)?|\d*+)"
_SIZE = rf"{_WIDTH}(?:\.{_WIDTH})?"
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"


def _make_printf_syntax(modifiers: str = "", flags: str = "-+ #0'", alternatives: str = "") -> Syntax:
    # As gettext parses it: in "50% done", "% d" is a directive.
    return Syntax(rf"{alternatives}%(?:\d++\$)?[{flags}]*+{_SIZE}{modifiers}.?", _PERCENT)


_C = _make_printf_syntax(r"(?:<PRI\w++(?=>)|w\d++|[hlLqjzZt]*+)", "-+ #0'I", r"%#@\w++@|")
_PRINTF = _make_printf_syntax()
_BRACE = Syntax(rf"{_BRACES}|[{{}}]", (("{", "{{"), ("}", "}}")))
_LISP = Syntax(r"~(?:[-+]?\d++|'.|[vV#,:@])*+(?:/[^/\s]*+/|\n\s*+|.?)", (("~", "~~"),))
_QT = Syntax(r"%L?\d\d?")
_KDE = Syntax(r"%[1-9]\d*+")

GETTEXT_SYNTAXES = {
    **dict.fromkeys(["c", "objc"], _C),
    **dict.fromkeys(["awk", "elisp", "javascript", "librep", "lua", "modula2", "sh-printf"], _PRINTF),
    **dict.fromkeys(["c++", "csharp", "python-brace", "rust"], _BRACE),
    **dict.fromkeys(["lisp", "scheme"], _LISP),
    "boost": _make_printf_syntax("[hlL]*+(?:T(?=.))?", "-+ #0'_=hl", r"%[1-9]\d*+%|%\|[^|]*+\||"),
    "d": _make_printf_syntax(r"(?:,[\d*]*+\??)?", "-+ #0=", r"%-?\(.{0,200}?%\)|%\d++:\d*+\$.|"),
    "gcc-internal": _make_printf_syntax("[lwzt]*+", "q+#", "%<[^%]*+%>|"),
    "gfc-internal": _make_printf_syntax("l*+", "q"),
    "go": _make_printf_syntax(alternatives=r"%[-+ #0]*+(?:\[\d++\]|[\d*.])*+.?|"),
    "java": Syntax(r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}|'[^']*+'|'[^'{}]*+[{}].*|[{}]", (("'", "''"),)),
    "java-printf": _make_printf_syntax("[tT]?", "-+ #0,(<"),
    "kde": _KDE,
    # KUIT is XML: a translation must keep the tags and add no markup character.
    "kde-kuit": Syntax(rf"{_KDE.directive}|<[^<>]*+>|&#?\w++;|<"),
    "object-pascal": Syntax(r"%(?:(?:\d*+|\*):)?-?(?:\d++|\*)?(?:\.(?:\d++|\*))?.?", _PERCENT),
    "ocaml": _make_printf_syntax("(?:[lnL](?=[diuxXo]))?"),
    "perl": _make_printf_syntax(rf"(?:v{_SIZE})?(?:I64|I32|[hlLqVI]*+)"),
    "perl-brace": Syntax(r"\{[A-Za-z_]\w*+\}"),
    "php": _make_printf_syntax("l?", "-+ 0", r"%(?:\d++\$)?[-+ 0]*+'.[-\d.]*+.|"),
    "python": _make_printf_syntax("[hlL]?", alternatives=rf"%\((?:[^()]|\([^()]*+\))*+\)[-+ #0]*+{_SIZE}[hlL]?.|"),
    "qt": _QT,
    "qt-plural": Syntax(rf"%L?n|{_QT.directive}"),
    "ruby": _make_printf_syntax(alternatives=r"%[-+ #\d.]*+(?:\{[^{}]*+\}|<[^<>]*+>[-+ #\d.]*+.)|"),
    "sh": Syntax(r"\$(?:\{[^{}]*+\}|(?a:\w++))?"),
    "smalltalk": Syntax("%.?", _PERCENT),
    "tcl": _make_printf_syntax("[hl]*+"),
    "ycp": Syntax("%.?", _PERCENT),
}

# For messages that declare no syntax: i18next, Rails, vue-i18n, Symfony, browser extensions, printf and strftime.
DEFAULT_SYNTAX = Syntax(
    r"(?<![a-z])https?://[^\s<>\"']*[^\s<>\"'.,;:!?)]|\$t\((?:[^()]|\([^()]*+\))*+\)|\$\w++\$|@(?:\.\w++)?:[\w.]*\w"
    rf"|[$%#]?{_BRACES}|[{{}}]|%\w\w++%|(?<= )\|(?= )"
    rf"|(?<![\d%])%(?:\d++\$|\(\w++\))?[-+#0]*+{_SIZE}l{{0,2}}[a-zA-Z@](?![a-zA-Z])"
)
# Android and Apple strings go through a formatter only if they have arguments, and only then is `%` escaped.
_RESOURCE_SYNTAX = Syntax(rf"%#@\w++@|%(?:\d++\$)?[-+#0,(]*+{_SIZE}(?:[hlqzj]*+|[tT](?=[a-zA-Z]))[a-zA-Z@]|%", _PERCENT)


def get_gettext_syntax(flags: Iterable[str]) -> Syntax | None:
    """The syntax that a PO entry's format flags declare, if any."""
    names = [flag.removeprefix("possible-").removesuffix("-format") for flag in flags if flag.endswith("-format")]
    syntaxes = tuple(GETTEXT_SYNTAXES[name] for name in names if name in GETTEXT_SYNTAXES)
    return _combine_syntaxes(syntaxes) if syntaxes else None


def get_resource_syntax(text: str) -> Syntax:
    """The syntax of an Android or Apple string."""
    has_arguments = any(len(code.markup) > 1 for code in get_codes(_RESOURCE_SYNTAX.split_text(text)))
    return _RESOURCE_SYNTAX if has_arguments or "%%" in text else DEFAULT_SYNTAX


@lru_cache(maxsize=256)
def _combine_syntaxes(syntaxes: tuple[Syntax, ...]) -> Syntax:
    escapes = dict.fromkeys(escape for syntax in syntaxes for escape in syntax.escapes)
    return Syntax("|".join(syntax.directive for syntax in syntaxes), tuple(escapes))
