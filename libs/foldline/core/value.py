"""The base class of the immutable, validated values that cross process boundaries."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from foldline.errors import InputError

_MAX_SHOWN_LENGTH = 60


class Value(BaseModel):
    """An immutable record that is validated on construction and converts to and from JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def from_input(cls, **fields: Any) -> Self:
        """Create a value from a user's `fields`, of which None means the default. Raise InputError for a bad one."""
        try:
            return cls(**{name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
            if first["type"] == "missing":
                raise InputError(f"{path[1:]}: a value is required") from error
            message = first["msg"].replace("Input should be", "expected")
            raise InputError(f"{path[1:]}: {message}, got {repr(first['input'])[:_MAX_SHOWN_LENGTH]}") from error
