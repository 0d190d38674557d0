"""The units of a word-level diff."""

import regex

from nmt_jax.text.scripts import CJK

# A punctuation mark is one unit, as is a Chinese or Japanese character. The units of a text concatenate to it.
split_diff_units = regex.compile(rf"[^\s\p{{P}}\p{{S}}{CJK}]+|.", regex.DOTALL).findall
