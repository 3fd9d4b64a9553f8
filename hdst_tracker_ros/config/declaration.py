"""How a parameter is declared and checked."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from hdst_tracker_ros.errors import InputError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Parameter:
    """A declaration. The default gives the type, and for a tuple the length; the range holds for each element."""

    default: Any
    description: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def kind(self) -> type:
        return type(self.default[0] if self.is_list else self.default)

    @property
    def allowed(self) -> str:
        """What a value must be, in words."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        words = _KINDS[self.kind]
        if self.is_list:
            words = f"a list of {len(self.default)} {words.removeprefix('a ')}s"
        return words if self.low is None else f"{words} from {self.low:g} to {self.high:g}"

    def checked(self, name: str, value: Any) -> Any:
        """The value in the declared type, or an InputError that names the parameter."""
        try:
            if not self.is_list:
                return self._element(value)
            if len(value) == len(self.default):
                return tuple(map(self._element, value))
        except (TypeError, ValueError):
            pass
        raise InputError(f"parameter {name} must be {self.allowed}, not {value!r}")

    def _element(self, value: Any) -> Any:
        accepted = {bool: bool, int: Integral, float: Real, str: (str, os.PathLike)}[self.kind]
        if not isinstance(value, accepted) or isinstance(value, bool) != (self.kind is bool):  # type: ignore[arg-type]
            raise TypeError
        value = self.kind(value)
        if (self.low is not None and not self.low <= value <= self.high) or (
            self.choices and value not in self.choices
        ):
            raise ValueError
        return value


def parameter(
    default: Any, description: str, low: float | None = None, high: float | None = None, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"parameter": Parameter(default, description, low, high, choices)})


@dataclass(frozen=True)
class Section:
    """A group of parameters that are checked on construction."""

    @classmethod
    def declared(cls) -> dict[str, Parameter]:
        return {one.name: one.metadata["parameter"] for one in fields(cls)}

    def __post_init__(self) -> None:
        for name, declaration in self.declared().items():
            object.__setattr__(self, name, declaration.checked(name, getattr(self, name)))
