"""The syntaxes that say more about an item than that it must survive: its extent, its order or its closing tag."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import regex

from nmt_jax.safeguards.context import Item
from nmt_jax.safeguards.numbers import QUANTITY_PATTERN
from nmt_jax.text.masks import MASKS, ItemKind

_ALPHANUMERIC = r"\p{LC}\d"  # of the cased scripts, where an adjacent letter is part of the token
_PRINTF = (
    r"%(?:\d++\$|\([\w .-]++\)|<\w++>)?[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh|ll|[hlLqjzt])?"
    r"(?:[a-zA-Z@]|<PRI\w++>)(?![a-zA-Z\d_])"
)
_EMOJI = r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\ue000-\uf8ff\U000e0020-\U000e007f]"
_WORDLESS_ELEMENT = r"<(?P<element>\w++)>[^<\p{L}\s]{1,10}</(?P=element)>|<sup>\w{1,4}</sup>|<sub>\w{1,4}</sub>"
# Each alternative starts only where its token does, and cannot run past the start of the next: time stays linear.
_PATTERNS = {
    "code": r"```(?s:.{1,10000}?)```|(?<![\w:])(?::[\w.+-]++){1,3}:`[^`]++`|``(?:[^`]|`(?!`))++``|`[^`\n]++`_{0,2}"
    r"|<(?P<verbatim>code|kbd|samp|tt|var|pre|script|style)\b[^<>]*+>(?:[^<]++|<(?!/?(?P=verbatim)\b))*+</(?P=verbatim)>"
    rf"|(?<!\w)[{_ALPHANUMERIC}]{{1,2}}(?:(?:{_WORDLESS_ELEMENT})[{_ALPHANUMERIC}]{{0,2}})++"
    rf"|(?<![{_ALPHANUMERIC}_])(?:__[a-z\d]++__|(?:[A-Z]:|\\|%\w++%)(?:\\[\w.$-]*[{_ALPHANUMERIC}])++)",
    "address": r"(?<![a-zA-Z])(?:[a-zA-Z]{2,10}://|www\.|mailto:)"
    rf"(?:[.,;:!?'*|]*+(?:[{_ALPHANUMERIC}_/=&%#@~+$-]|(?<=[/=#])\w++|\([\w.,%-]*+\)|\[\w*+\](?!\()|\{{\w*+\}}))++",
    "point": rf"(?:[#*0-9]\ufe0f?\u20e3|{_EMOJI}[\u200d\ufe0e\ufe0f]*+)++|<!--[^<>]*+>|\{{\\[^{{}}]*+\}}"
    r"|\\(?!n\p{Lu})[nrt](?!\p{Ll}++[\\.{])|\\[*\\](?!\w)"
    r"|(?<!\S)&(?=\p{Lu}\p{Ll}++(?![\w;=]))"  # a menu's access key
    r"|&(?:[a-zA-Z]\w{1,30}|#\d{1,7}|#x[0-9a-fA-F]{1,6});|[\x00-\x08\x0e-\x1b\ufeff\ufffd-\uffff]"
    r"|(?:(?<![^\s>\p{Lo}])(?:[:;=][-^']?(?:[()]++|[DOPp/\\|])|</?3++|[xX]D)|(?<=\w)[:;]-?[()]++)(?![\p{LC}\d])"
    rf"|(?<=\p{{L}})(?:{_WORDLESS_ELEMENT})",
    "mask": f"[{MASKS}]",
    "block": r"\{%[^{}]*+\}|\{\{[~-]?\s?(?:[#^/]|(?:if|else|end|range|with)\b)[^{}]*+\}\}|<%(?!=)[^<>]*+>"
    r"|\{(?:[#:/][a-z]|if\s|else\b)[^{}]*+\}",
    "tag": r"""</?(?:[a-zA-Z][\w:.-]*+(?:[\s=](?:"[^"<]*+"|'[^'<]*+'|[^<>])*+)?|\d{1,3})/?>"""
    r"|!?\[(?=[^\[\]]++\](?:\(|\[[\w -]*+\]))|\](?:\((?:[^()\[\]]|\([^()]*+\))*+\)|\[[\w -]*+\])",
    "placeholder": rf"{_PRINTF}(?:\s?%%)?|[$%#]?\{{(?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}})*+\}}"
    r"|<[%?][^<>]*+>|\[\[[^\[\]]++\]\]|\*\|[^|\s]++\|\*"
    r"|\[%[^\[\]]++\]|[$@][a-zA-Z]*+\([^()\n]++\)|\$\d(?![.,]?\d|\s\d{3}\b)",
    # These are markup only in pairs.
    "delimiter": r"\[/?[a-z]++(?:=[^\[\]]*+)?\]"
    rf"|(?<![{_ALPHANUMERIC}*_~])(?:\*{{1,3}}|_{{1,3}}|~~)(?=[^\s)])"
    rf"|(?<=[^\s(])(?:\*{{1,3}}|_{{1,3}}|~~)(?![{_ALPHANUMERIC}*_~])",
    "separator": r"\|++|\\n(?=\p{Lu})",
    "number": QUANTITY_PATTERN,
}
_BLOCK_ELEMENTS = {"br", "hr", "p", "div", "li", "ul", "ol", "td", "th", "tr", "table", "dt", "dd", "title", "option"}
_BLOCK_ELEMENTS |= {f"h{level}" for level in range(1, 7)}
_BRANCH_KEYWORDS = {"else", "elif", "elsif", "elseif", "when", "empty", "plural"}
_COUNT_HINT = re.compile(r"^%[^{]*[diuf](\s?%%)?$|^\$\d|count|num|total|\b(n|nb)\b|:[^{}]*[df]}", re.IGNORECASE)

type Match = regex.Match[str]


@cache
def get_syntax_pattern() -> regex.Pattern[str]:
    """Compiled on first use, so that a plain sentence does not wait for it."""
    return regex.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))


def find_syntax_items(line: str) -> Iterator[tuple[Item, str | None]]:
    """Each item of a known syntax, with the name of that syntax."""
    matches = list(get_syntax_pattern().finditer(line))
    paired_kinds = _pair_tags([match for match in matches if match.lastgroup in ("tag", "block", "delimiter")])
    for match in matches:
        if (kind := _classify_match(match, paired_kinds.get(match.start()))) is not None:
            yield Item(match.start(), match.end(), kind), match.lastgroup


def classify_value(text: str) -> ItemKind:
    """The kind of a placeholder or another opaque token. One with unknown symbols may be positional or paired."""
    is_movable = re.fullmatch(r"[\w./@:-]+|%(\(.*|<.*|\d+(\$.*)?)|[$%#]?\{+\s?\w[^%]*", text, re.DOTALL)
    if _COUNT_HINT.search(text[:200]):
        return ItemKind.COUNT if is_movable else ItemKind.ORDERED_COUNT
    return ItemKind.NAME if is_movable else ItemKind.ORDERED_NAME


def _classify_match(match: Match, paired_kind: ItemKind | None) -> ItemKind | None:
    text = match[0]
    match match.lastgroup:
        case "tag" if _get_tag_name(text) in _BLOCK_ELEMENTS:
            return ItemKind.BREAK
        case "tag" if text[0] != "<":
            return paired_kind
        case "tag":
            return paired_kind or (ItemKind.NAME if _is_standalone_tag(match) else ItemKind.POINT)
        case "block":
            return ItemKind.BREAK if _is_branch(match) else paired_kind or ItemKind.POINT
        case "delimiter" if text == "*" and not paired_kind and match.end() == len(match.string):
            return ItemKind.POINT  # the mark of a required field
        case "delimiter":
            return paired_kind
        case "separator":
            return ItemKind.BREAK
        case "point" | "mask":
            return ItemKind.POINT
        case "placeholder":
            return classify_value(text)
        case "number":
            return ItemKind.YEAR if re.fullmatch(r"(1\d|20)\d\d", text) else ItemKind.COUNT
    return ItemKind.NAME


def _is_standalone_tag(tag: Match) -> bool:
    """Whether an unpaired tag acts as a word, as <img/> or <file> between spaces does."""
    before, after = tag.string[max(0, tag.start() - 1) : tag.start()], tag.string[tag.end() : tag.end() + 1]
    is_attached = regex.match(rf"[{_ALPHANUMERIC}.!?。>]", before) or regex.match(rf"[{_ALPHANUMERIC}<]", after)
    return tag[0][1] != "/" and not is_attached


def _is_branch(tag: Match) -> bool:
    return tag.lastgroup == "block" and "".join(re.findall(r"\w+", tag[0])[:1]) in _BRANCH_KEYWORDS


def _get_tag_name(tag: str) -> str:
    if tag in ("[", "![") or tag[0] == "]":
        return "[]"
    return re.split(r"[\s=/>\]]", tag.lstrip("<[/"), maxsplit=1)[0].lower()


def _pair_tags(tags: list[Match]) -> dict[int, ItemKind]:
    """By offset: OPEN or CLOSE for the tags that nest properly, and POINT for XML tags that overlap others."""
    kinds: dict[int, ItemKind] = {}
    stack: list[tuple[str, Match]] = []
    open_counts: dict[str, int] = defaultdict(int)
    for tag in tags:
        text = tag[0]
        if tag.lastgroup == "block":  # any end closes the innermost block
            name, is_closing = "{}", bool(re.match(r"[{<%~\s-]+(/|end|\})", text))
        elif text[0] in "*_~":
            name, is_closing = text, bool(open_counts[text]) and not tag.string[tag.start() - 1].isspace()
        else:
            name, is_closing = text[0] * (text[0] == "<") + _get_tag_name(text), text[1:2] == "/" or text[0] == "]"
        if not is_closing and not text.endswith("/>") and not _is_branch(tag):
            stack.append((name, tag))
            open_counts[name] += 1
        while is_closing and open_counts[name]:
            inner_name, opening = stack.pop()
            open_counts[inner_name] -= 1
            if inner_name == name:
                kinds |= {opening.start(): ItemKind.OPEN, tag.start(): ItemKind.CLOSE}
                break
            if opening[0][0] == "<":
                kinds[opening.start()] = ItemKind.POINT
    return kinds
