"""The service's settings, read from `TWODOORS_*` environment variables."""

import os
import re
from difflib import get_close_matches
from ipaddress import ip_network
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from twodoors.errors import InvalidError

_PREFIX = "TWODOORS_"
_OF_CLIENTS = ("URL", "API_KEY")
# Kubernetes sets these for each Service whose name begins with "twodoors".
_OF_KUBERNETES = re.compile(r"SERVICE_(HOST|PORT)|PORT(_\d+_\w+)?$")
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://((\*\.)?[a-z\d_.-]+|\[[a-f\d:]+\])(:\d+)?")
_HOST = r"(\[[^]]+\]|[^@:/?#,]*)(:\d{0,5})?"
_SERVER_URL = re.compile(rf"([^@/?#\[\]]*@)?{_HOST}(,{_HOST})*(/[^@?]*)?(\?.*)?")


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _origin(text: str) -> str:
    """As a browser would send it."""
    origin = re.sub(r"^(https:.*):443$|^(http:.*):80$", r"\1\2", text.lower().removesuffix("/"))
    if not _ORIGIN.fullmatch(origin):
        raise ValueError(f'"{text}" is not an origin such as https://shop.example or https://*.shop.example')
    return origin


def _network(text: str) -> str:
    return str(ip_network(text))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    database_url: str = Field("sqlite:///twodoors.db", repr=False)
    admin_key: SecretStr | None = None
    root_path: str = ""
    require_key: bool = False
    allowed_origins: Annotated[
        tuple[Annotated[str, AfterValidator(_origin)], ...], NoDecode, BeforeValidator(_split)
    ] = ()
    keyless_rate: float | None = Field(None, gt=0, allow_inf_nan=False)
    trusted_proxies: Annotated[
        tuple[Annotated[str, AfterValidator(_network)], ...], NoDecode, BeforeValidator(_split)
    ] = ()
    drain_seconds: int = Field(2, ge=0, le=300)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @property
    def admin_secret(self) -> str | None:
        return self.admin_key.get_secret_value().strip() if self.admin_key else None

    @field_validator("database_url")
    @classmethod
    def _is_well_formed(cls, url: str) -> str:
        # The driver's own complaint would quote part of the password.
        if url.startswith("postgres") and not _SERVER_URL.fullmatch(url.partition("://")[2]):
            raise ValueError(
                "must look like postgresql://user:password@host:5432/name, "
                "with any @ / ? # [ ] in the password percent-encoded"
            )
        return url

    @field_validator("admin_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[ -~]+", key.get_secret_value().strip()):
            raise ValueError("must be printable ASCII, because it travels in a header")
        return key

    @field_validator("root_path")
    @classmethod
    def _is_a_prefix(cls, path: str) -> str:
        if not re.fullmatch(r"(/[\w.~-]+)*/?", path, re.ASCII):
            raise ValueError("must be a path such as /experiments-api")
        return path.removesuffix("/")


def load_settings() -> Settings:
    for variable in unknown_variables():
        if meant := get_close_matches(variable.upper().removeprefix(_PREFIX), _names(), 1):
            raise InvalidError(
                "unknown_setting", f"{variable} is not a setting. Did you mean {_PREFIX}{meant[0]}?"
            )
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise InvalidError("invalid_setting", f"{_PREFIX}{str(fault['loc'][0]).upper()}: {cause}.") from None


def unknown_variables() -> list[str]:
    """The `TWODOORS_*` variables that nothing reads."""
    return [
        variable
        for variable in sorted(os.environ)
        if variable.upper().startswith(_PREFIX)
        and variable.upper().removeprefix(_PREFIX) not in _names()
        and not (_OF_KUBERNETES.search(variable) and "KUBERNETES_SERVICE_HOST" in os.environ)
    ]


def _names() -> list[str]:
    return [*map(str.upper, Settings.model_fields), *_OF_CLIENTS]
