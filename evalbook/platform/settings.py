"""Settings, read from the environment."""

import os
from dataclasses import dataclass
from pathlib import Path

from flask import current_app
from platformdirs import user_data_path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds templates/, static/ and migrations/ inside the package; a checkout has them beside it.
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    database_url: str
    redis_url: str | None = None
    allow_hosts: tuple[str, ...] = ()
    lease_seconds: float = 10

    @staticmethod
    def from_environment() -> "Settings":
        environment = os.environ
        data_dir = Path(environment.get("EVALBOOK_DATA_DIR") or user_data_path("evalbook")).expanduser().resolve()
        return Settings(
            data_dir=data_dir,
            database_url=environment.get("EVALBOOK_DATABASE_URL") or f"sqlite:///{data_dir / 'evalbook.db'}",
            redis_url=environment.get("EVALBOOK_REDIS_URL") or None,
            allow_hosts=tuple(environment.get("EVALBOOK_ALLOW_HOSTS", "").replace(",", " ").split()),
            lease_seconds=float(environment.get("EVALBOOK_LEASE_SECONDS") or Settings.lease_seconds),
        )


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings
