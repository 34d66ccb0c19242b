"""The `web` section of a site file."""

import os
import re
from ipaddress import IPv4Address
from typing import Annotated

from pydantic import AfterValidator, Field, IPvAnyAddress, model_validator

from edgekit.edge.settings import Section, SitePath, read_secret

_MAKE_ONE = "make one with `openssl rand -hex 16`"


def _host_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", name):
        raise ValueError("give a name such as barn.example, with no http:// and no port")
    return name.lower().rstrip(".")


class Web(Section):
    enabled: bool = True
    listen: IPvAnyAddress = IPv4Address("127.0.0.1")
    # 0 takes any free port.
    port: int = Field(8321, ge=0, le=65535)
    token_file: SitePath | None = None
    token_env: str | None = None
    # Names that the device is reached by, beyond its addresses and its own name.
    hosts: list[Annotated[str, AfterValidator(_host_name)]] = Field([])

    def token(self) -> str | None:
        """No error repeats a key's value, which may be the token itself, put there by mistake."""
        if self.token_env is not None:
            if self.token_env not in os.environ:
                raise ValueError("the variable that token_env names is not set")
            return os.environ[self.token_env].strip()
        return read_secret("token_file", self.token_file) if self.token_file else None

    @model_validator(mode="after")
    def _guarded(self) -> "Web":
        if not self.enabled:
            return self
        if self.token_env is not None and self.token_file:
            raise ValueError("give token_file or token_env, not both")
        token = self.token()
        # On loopback, a name means that a proxy brings others in.
        if token is None and (self.hosts or not self.listen.is_loopback):
            raise ValueError(f"a page that others can reach needs token_file or token_env; {_MAKE_ONE}")
        if token is not None and not re.fullmatch(r"[!-~]{16,256}", token):
            raise ValueError(f"the token must be 16 to 256 ASCII characters, with no spaces; {_MAKE_ONE}")
        return self
