"""The parts that the sections of a site file share."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator


def _safe_in_a_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("it goes into MQTT topics, so use up to 64 of A-Z, a-z, 0-9, _ and -")
    return name


def from_site_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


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
        try:
            return self.password_file.read_text("utf-8-sig").rstrip("\r\n") if self.password_file else None
        except (OSError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", "not UTF-8 text")
            raise ValueError(f"cannot read the password_file {self.password_file} ({cause})") from error

    @model_validator(mode="after")
    def _complete(self) -> "Login":
        if self.password_env and self.password_file:
            raise ValueError("give password_file or password_env, not both")
        if self.password() is not None and not self.username:
            raise ValueError("a password needs a username")
        return self
