"""Validates a setting's type and range with pydantic, and describes them for error messages and the docs."""

import dataclasses
import functools
import types
import typing
from typing import Annotated, Any, Literal

from nmt_jax.errors import UserError

_TYPE_NAMES = {
    int: "an integer",
    float: "a number",
    bool: "true or false",
    str: "a string",
    types.NoneType: "none",
    tuple[str, ...]: "a list of strings",
}
_LIMIT_NAMES = {"ge": "at least", "lt": "under", "le": "at most"}


def validate_value(name: str, field: dataclasses.Field, value: Any) -> None:
    """Raises `UserError` unless `value` has the type and range of the setting `name`."""
    import pydantic  # takes 0.1 s, which loading a saved model avoids

    try:
        _build_adapter(field).validate_python(value)
    except pydantic.ValidationError as error:
        raise UserError(f"{name} must be {describe_values(field)}, got {value!r}.") from error


def describe_values(field: dataclasses.Field) -> str:
    """Returns the values that `field` accepts, such as "an integer (at least 1) or none"."""
    limits = " and ".join(f"{_LIMIT_NAMES[key]} {limit}" for key, limit in field.metadata["limits"].items())

    def describe_type(annotation: Any) -> str:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation in _TYPE_NAMES:
            return _TYPE_NAMES[annotation] + (f" ({limits})" if limits and annotation in (int, float) else "")
        if origin is tuple:
            return f"a list, each item {describe_type(arguments[0])}"
        return " or ".join(arguments if origin is Literal else map(describe_type, arguments))

    return describe_type(field.type)


@functools.cache
def _build_adapter(field: dataclasses.Field) -> Any:
    import pydantic

    # In a union such as `int | Literal["epoch"]` the limits apply to the first member, the number.
    is_union = typing.get_origin(field.type) in (typing.Union, types.UnionType)
    first, *others = typing.get_args(field.type) if is_union else [field.type]
    members = (Annotated[first, pydantic.Field(**field.metadata["limits"])], *others)
    annotation: Any = typing.Union[members]  # noqa: UP007
    config = pydantic.ConfigDict(strict=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(annotation, config=config)
