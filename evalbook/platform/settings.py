"""Settings, read from the environment."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from flask import current_app
from platformdirs import user_data_path

from evalbook.rules.refusal import Refusal

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds templates/, static/ and migrations/ inside the package; a checkout has them beside it.
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
_DATABASE = "evalbook.db"


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    database_url: str
    redis_url: str | None = None
    allow_hosts: tuple[str, ...] = ()
    lease_seconds: float = 10
    public_url: str | None = None
    proxies: int = 0
    log_format: str = "text"

    @property
    def missing_database(self) -> Path | None:
        """The data folder's own SQLite file, if that is the database and has yet to be made."""
        file = self.data_dir / _DATABASE
        return file if unquote(self.database_url) == f"sqlite:///{file}" and not file.exists() else None

    @staticmethod
    def from_environment() -> Settings:
        environment = os.environ
        data_dir = Path(environment.get("EVALBOOK_DATA_DIR") or user_data_path("evalbook")).expanduser().resolve()
        database_url = environment.get("EVALBOOK_DATABASE_URL") or sqlite_url(data_dir / _DATABASE)
        return Settings(
            data_dir=data_dir,
            database_url=read_database_url(database_url, "EVALBOOK_DATABASE_URL"),
            redis_url=_redis_url(),
            allow_hosts=tuple(environment.get("EVALBOOK_ALLOW_HOSTS", "").replace(",", " ").split()),
            lease_seconds=float(
                _matching("EVALBOOK_LEASE_SECONDS", r"[1-9][0-9]*(\.[0-9]+)?", "seconds") or Settings.lease_seconds
            ),
            public_url=_matching("EVALBOOK_PUBLIC_URL", r"https?://[\w.:\[\]-]+/?", "a URL with no path"),
            proxies=int(_matching("EVALBOOK_PROXIES", "[0-9]", "the number of proxies in front") or 0),
            log_format=_matching("EVALBOOK_LOG_FORMAT", "text|json", "text or json") or Settings.log_format,
        )


def sqlite_url(file: Path) -> str:
    """Quoted, or a `?` or `%` in a folder's name would lead to another file."""
    return f"sqlite:///{quote(str(file))}"


def read_database_url(url: str, name: str) -> str:
    """Neither URL is repeated in a refusal, since it may hold a password."""
    if not re.match(r"(postgres(ql)?(\+psycopg)?://|sqlite:///)", url):
        raise Refusal("BAD_SETTING", f"{name} must be like postgresql://user:password@host/database.")
    # PostgreSQL's own tools take both spellings, and SQLAlchemy only one.
    return re.sub(r"^postgres\b", "postgresql", url)


def _redis_url() -> str | None:
    url = os.environ.get("EVALBOOK_REDIS_URL", "").strip()
    if url and not url.startswith(("redis://", "rediss://", "unix://")):
        raise Refusal("BAD_SETTING", "EVALBOOK_REDIS_URL must begin with redis://, rediss:// or unix://.")
    return url or None


def _matching(name: str, pattern: str, wanted: str) -> str | None:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(pattern, value):
        raise Refusal("BAD_SETTING", f"{name} must be {wanted}, not “{value}”.")
    return value or None


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings
