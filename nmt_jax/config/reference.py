"""Generates the settings page: `python -m nmt_jax.config.reference > docs/settings.md`."""

import dataclasses
import json

from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Config
from nmt_jax.config.validation import describe_values

_INTRODUCTION = """\
<!-- Generated from nmt_jax/config/sections.py by `python -m nmt_jax.config.reference > docs/settings.md`. -->
# Settings

Set them in a config file or with `--set section.key=value`. A new run chooses each *derived* setting that you leave
unset from the corpus, the budget and the hardware; the value in parentheses is that of `Config()`. Those marked † may
change when a run resumes.
"""


def render_settings_page() -> str:
    lines = [_INTRODUCTION]
    for name, section in vars(Config()).items():
        lines += [
            f"## {name}\n",
            f"{section.__doc__}\n",
            "| setting | default | values | meaning |",
            "| --- " * 4 + "|",
        ]
        lines += [*(_render_row(name, field) for field in dataclasses.fields(section)), ""]
    return "\n".join(lines)


def _render_row(section_name: str, field: dataclasses.Field) -> str:
    traits = field.metadata["traits"]
    default = "none" if field.default is None else f"`{json.dumps(field.default).strip('"')}`"
    cells = (
        f"`{section_name}.{field.name}`" + " †" * (Trait.ADJUSTABLE in traits),
        f"derived ({default})" if Trait.DERIVED in traits else default,
        describe_values(field),
        field.metadata["description"],
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(render_settings_page(), end="")
