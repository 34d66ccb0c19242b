"""The error that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

# What content of the wrong shape or type raises in a reader.
MALFORMED = (AttributeError, IndexError, KeyError, OverflowError, RuntimeError, TypeError, ValueError)


class EdgekitError(Exception):
    """A fault that the user can mend. The message names the file or key, the cause and the cure."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgekitError(
            f"{error.name} is not installed. Run: {sys.executable} -m pip install 'edgekit[{extra}]'"
        ) from error


def explain(error: "ValidationError") -> str:
    """Name each bad key and its fault. Values are left out, since one may be a secret."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        faults.append(f"{key}: {_cause(fault)}" if key else _cause(fault))
    return "; ".join(faults)


def _cause(fault: "ErrorDetails") -> str:
    kind, name = fault["type"], str(fault["loc"][-1]) if fault["loc"] else ""
    unknown = kind == "extra_forbidden"
    # Inside braces, YAML takes the digits after a comma for the next key.
    if (unknown and name.isdigit()) or (kind == "float_parsing" and "," in str(fault["input"])):
        return "write numbers as 1234.5, with no comma"
    if unknown:
        return "unknown key; " + ("check its spelling" if name == name.lower() else "write it in lower case")
    if kind == "union_tag_not_found":
        return f"the key {fault['ctx']['discriminator']} is required"
    return "this key is required" if kind == "missing" else fault["msg"].removeprefix("Value error, ")
