"""Declares a setting: its default, description, range and traits."""

import dataclasses
import enum
from typing import Any


class Trait(enum.Flag):
    """What the rest of the program may ask about a setting. See `schema.get_setting_names`."""

    NONE = 0
    DERIVED = enum.auto()  # a new run chooses it from the corpus, the budget and the hardware, unless it is set
    EXPORTED = enum.auto()  # stored in an exported model
    INHERITED = enum.auto()  # copied from the --init model, and an error to override
    ADJUSTABLE = enum.auto()  # may change when a run resumes
    LOCATION = enum.auto()  # only locates an input; a resumed run compares the input's fingerprint instead
    CORPUS = enum.auto()  # dropped from a config file when --train names another corpus
    BUDGET = enum.auto()  # limits the length of a run; one budget flag replaces all of a config file's
    ARCHITECTURE = EXPORTED | INHERITED


def setting(default: Any, description: str, traits: Trait = Trait.NONE, **limits: float) -> Any:
    """Returns a dataclass field. `limits` are pydantic's `ge`, `lt` and `le`."""
    return dataclasses.field(default=default, metadata={"description": description, "traits": traits, "limits": limits})
