"""Backups. One is a zip of an SQLite database and the secret key, whichever database it was taken from."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import current_app

from evalbook.accounts.audit import record_about_installation, record_in_copy
from evalbook.accounts.projects import has_projects
from evalbook.operations.transfer import copy_database, opened
from evalbook.platform.app import claim_data_folder, create_base_app
from evalbook.platform.database import db, is_sqlite
from evalbook.platform.secrets import adopt_master_secret, load_master_secret
from evalbook.platform.settings import Settings, current_settings, read_database_url, sqlite_url
from evalbook.reports.signing import private_signing_key
from evalbook.rules.refusal import Refusal

_DATABASE, _SECRET = "evalbook.db", "secret.key"


def require_installation() -> None:
    """A command that is given the wrong settings meets a new, empty database, and must not seem to have worked."""
    if not has_projects():
        raise Refusal("NO_INSTALLATION", "This database is empty. Check EVALBOOK_DATA_DIR and EVALBOOK_DATABASE_URL.")


def back_up(path: Path) -> None:
    """The file appears only once it is whole and on disk."""
    if path.exists():
        raise Refusal("BACKUP_EXISTS", f"{path} exists. A backup never replaces a file.")
    if not path.parent.is_dir():
        raise Refusal("NO_SUCH_FOLDER", f"There is no folder {path.parent}.")
    require_installation()
    # A backup with another key than the data's own could never be read.
    private_signing_key()
    with TemporaryDirectory(dir=path.parent, prefix=".evalbook-backup-") as folder:
        snapshot, draft = Path(folder, _DATABASE), Path(folder, "backup.zip")
        if is_sqlite():
            with db.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(snapshot),))
        else:
            with opened(sqlite_url(snapshot)) as target:
                copy_database(db.engine, target)
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(snapshot, _DATABASE)
                archive.writestr(_SECRET, load_master_secret(current_settings().data_dir))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    record_about_installation("installation.backed_up")


def restore(path: Path, settings: Settings) -> int:
    """Fill an empty installation from a backup of this or an earlier release."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=settings.data_dir) as folder:
        snapshot = Path(folder, _DATABASE)
        try:
            with zipfile.ZipFile(path) as archive, archive.open(_DATABASE) as packed, snapshot.open("wb") as unpacked:
                secret = archive.read(_SECRET)
                shutil.copyfileobj(packed, unpacked)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
            raise Refusal("BAD_BACKUP", f"{path} is not a whole EvalBook backup: {error}.") from None
        with opened(sqlite_url(snapshot)) as source:
            # Before the installation is opened, which would make a key of its own.
            adopt_master_secret(settings.data_dir, secret)
            with create_base_app(settings).app_context():
                claim_data_folder(current_app)
                rows = copy_database(source, db.engine)
                record_about_installation("installation.restored")
    return rows


def move_to_postgresql(url: str) -> int:
    """Copy this SQLite installation to an empty PostgreSQL database. The SQLite file stays as it is."""
    if not is_sqlite():
        raise Refusal("NOT_ON_SQLITE", "This installation is already on PostgreSQL. Use backup and restore.")
    if not (url := read_database_url(url, "The URL")).startswith("postgresql"):
        raise Refusal("NOT_POSTGRESQL", "Give a URL such as postgresql://user@host/database.")
    require_installation()
    # Whatever a running server wrote after the copy would be left behind.
    claim_data_folder(current_app)
    with opened(url) as target:
        rows = copy_database(db.engine, target)
        record_in_copy("installation.moved_to_postgresql", target)
    return rows
