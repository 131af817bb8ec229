"""The service's settings, read from `TWODOORS_*` environment variables."""

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from twodoors.errors import InvalidError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TWODOORS_", env_ignore_empty=True)

    database_url: str = Field("sqlite:///twodoors.db", repr=False)
    admin_key: SecretStr | None = None
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")

    @property
    def admin_secret(self) -> str | None:
        return self.admin_key.get_secret_value() if self.admin_key else None


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidError(
            "invalid_setting", f"TWODOORS_{str(fault['loc'][0]).upper()}: {fault['msg']}."
        ) from None
