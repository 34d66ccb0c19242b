"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class EdgekitError(Exception):
    """A fault that the user can mend. The message names the file or key, the cause and the cure."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgekitError(
            f"{error.name} is not installed. In edgekit's folder, run: pip install '.[{extra}]'"
        ) from error


def explain(error: "ValidationError") -> str:
    """Name each bad key and its fault. Values are left out, since one may be a secret."""
    plain = {"extra_forbidden": "unknown key; check its spelling", "missing": "this key is required"}
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        cause = plain.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        faults.append(f"{key}: {cause}" if key else cause)
    return "; ".join(faults)
