"""Every setting has a type and a range, and an unknown one is refused."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from hierembed.io.errors import InputError

Count = Annotated[int, Field(strict=True, ge=0, le=2**31)]
PositiveCount = Annotated[Count, Field(ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
PositiveAmount = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]


class Checked(BaseModel):
    """A group of settings. A switch also takes `yes`, `no`, `on` and `off`, and a name may be a number."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, arbitrary_types_allowed=True)

    @classmethod
    def of(cls, values: Mapping[str, Any], group: str = "") -> Self:
        """Check a group of settings.

        Args:
            values: The settings by name.
            group: Where they lie in the whole config, for messages.

        Returns:
            The checked settings.

        Raises:
            InputError: Naming the first setting that is unknown or has a wrong value.
        """
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise _in_one_line(error, group) from None


def checked_arguments(function: Callable[..., Any], arguments: Mapping[str, Any], group: str) -> dict[str, Any]:
    """Check settings against the signature and annotations of the class or function that takes them.

    Args:
        function: The class or function.
        arguments: The settings by name.
        group: Where they lie in the whole config, for messages.

    Returns:
        The arguments, with words such as `off` turned into the switches that they mean.

    Raises:
        InputError: Naming the first setting under `group` that is unknown or of a wrong type.
    """
    parameters, checked = inspect.signature(function).parameters, dict(arguments)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    try:
        hints = get_type_hints(function.__init__ if inspect.isclass(function) else function)
    except NameError:  # annotations that exist only for type checkers
        hints = {}
    for name, value in arguments.items():
        if name not in parameters and not takes_any:
            raise InputError(f"{group}.{name} is not a setting of {function.__name__}")
        if name in hints and isinstance(value, str | int | float):
            adapter: TypeAdapter[Any] = TypeAdapter(list[hints[name]], config={"arbitrary_types_allowed": True})  # type: ignore[valid-type]
            try:
                (checked[name],) = adapter.validate_python([value], strict=hints[name] not in (bool, bool | None))
            except ValidationError as error:
                raise InputError(f"{group}.{name} {_demand(error.errors()[0]['msg'])}, not {value!r}") from None
    return checked


def _in_one_line(error: ValidationError, group: str) -> InputError:
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return cause
    name = ".".join(part for part in (group, *first["loc"]) if isinstance(part, str) and part and "[" not in part)
    if first["type"] == "extra_forbidden":
        return InputError(f"{name} is not a setting; `hierembed train --cfg job` lists them")
    if first["type"] == "missing":
        return InputError(f"{name} is missing or incomplete")
    return InputError(f"{name} {_demand(first['msg'])}, not {first['input']!r}")


def _demand(message: str) -> str:
    """Pydantic's "Input should be a valid integer, ..." as "must be a valid integer"."""
    return message.replace("Input should", "must").partition(", unable")[0]
