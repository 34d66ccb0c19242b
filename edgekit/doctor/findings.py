"""What a check reports."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from edgekit.errors import EdgekitError

Status: TypeAlias = Literal["ok", "warn", "fail", "skip"]
# A status and what was seen; a warning or failure adds its cure, and a measurement its figures.
Result: TypeAlias = (
    tuple[Status, str] | tuple[Status, str, str] | tuple[Status, str, str | None, dict[str, Any]]
)


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    cure: str | None = None
    figures: dict[str, Any] | None = None


def checked(name: str, check: Callable[..., Iterable[Result]], *arguments: Any) -> Iterator[Finding]:
    """A check that raises has failed, and the others still run."""
    try:
        for result in check(*arguments):
            yield Finding(name, *result)
    except Exception as error:
        yield failure(name, error)


def failure(name: str, error: Exception) -> Finding:
    if isinstance(error, EdgekitError):
        # It ends with the cure, as a sentence or a clause.
        parts = re.fullmatch(r"(.*)\. ([A-Z].*)", str(error), re.DOTALL)
        parts = parts or re.fullmatch(r"([^;]*); ([^;]*)", str(error))
        detail, cure = parts.groups() if parts else (str(error), "Correct that, and try again.")
        return Finding(name, "fail", detail, cure)
    if isinstance(error, OSError) and error.filename:
        return Finding(name, "fail", f"{error.filename}: {error.strerror}", "Let this user reach it.")
    # The text of an unforeseen error could hold a secret.
    place = traceback.extract_tb(error.__traceback__)[-1]
    raised = f"the check raised {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}"
    cause = str(error) if isinstance(error, ImportError) else raised
    return Finding(name, "fail", cause, "Cure any other failure first; then reinstall edgekit.")
