"""The one error that users are meant to see."""

from collections.abc import Sequence


class InputError(ValueError):
    """Input that cannot be used. The message is one line: what was read, the cause and the way out."""


def check_choice(what: str, value: str | None, choices: Sequence[str]) -> None:
    """Raise InputError unless `value` is None or one of `choices`. `what` names the option in the message."""
    if value is not None and value not in choices:
        raise InputError(f"unknown {what} {value!r}; use one of {', '.join(choices)}")
