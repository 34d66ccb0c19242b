"""The parts that the sections of a site file share."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from edgekit.errors import EdgekitError
from edgekit.texts import read_lines


def _safe_in_a_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("it goes into MQTT topics, so use up to 64 of A-Z, a-z, 0-9, _ and -")
    return name


def from_site_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def read_secret(key: str, path: Path) -> str:
    """The file's one line. No error repeats the path, which may be the secret, put there by mistake."""
    try:
        lines = read_lines(path)
    except EdgekitError as error:
        raise ValueError(f"the {key}{str(error).removeprefix(str(path)).rstrip('.')}") from None
    if len(lines) != 1:
        raise ValueError(f"the {key} has {len(lines)} lines; write the secret alone, on one line")
    return lines[0]


Name = Annotated[str, AfterValidator(_safe_in_a_topic)]
SitePath = Annotated[Path, AfterValidator(from_site_folder)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class Login(Section):
    """A password comes from a file or the environment, so that the site file can be shared."""

    username: str | None = None
    password_file: SitePath | None = None
    password_env: str | None = None

    def password(self) -> str | None:
        if self.password_env:
            if self.password_env not in os.environ:
                raise ValueError(f"password_env names {self.password_env}, which is not set")
            return os.environ[self.password_env]
        return read_secret("password_file", self.password_file) if self.password_file else None

    @model_validator(mode="after")
    def _complete(self) -> "Login":
        if self.password_env and self.password_file:
            raise ValueError("give password_file or password_env, not both")
        if self.password() is not None and not self.username:
            raise ValueError("a password needs a username")
        return self
