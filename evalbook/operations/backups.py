"""Backups. One is a zip of an SQLite database and the secret key, whichever database it was taken from."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import current_app
from sqlalchemy import make_url

from evalbook.accounts.projects import has_projects
from evalbook.operations.transfer import copy_database, opened, require_empty
from evalbook.platform.app import claim_data_folder
from evalbook.platform.database import db, is_sqlite
from evalbook.platform.secrets import load_master_secret, replace_master_secret
from evalbook.platform.settings import current_settings
from evalbook.reports.signing import private_signing_key
from evalbook.rules.refusal import Refusal

_DATABASE, _SECRET = "evalbook.db", "secret.key"


def back_up(path: Path) -> None:
    """The file appears only once it is whole and on disk."""
    if path.exists():
        raise Refusal("BACKUP_EXISTS", f"{path} exists. A backup never replaces a file.")
    if not path.parent.is_dir():
        raise Refusal("NO_SUCH_FOLDER", f"There is no folder {path.parent}.")
    if not has_projects():
        raise Refusal(
            "NOTHING_TO_BACK_UP", "This database is empty. Check EVALBOOK_DATA_DIR and EVALBOOK_DATABASE_URL."
        )
    # A backup with another key than the data's own could never be read.
    private_signing_key()
    with TemporaryDirectory(dir=path.parent, prefix=".evalbook-backup-") as folder:
        snapshot, draft = Path(folder, _DATABASE), Path(folder, "backup.zip")
        if is_sqlite():
            with db.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(snapshot),))
        else:
            with opened(f"sqlite:///{snapshot}") as target:
                copy_database(db.engine, target)
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(snapshot, _DATABASE)
                archive.writestr(_SECRET, load_master_secret(current_settings().data_dir))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)


def restore(path: Path) -> int:
    """Fill this installation, which must be empty, from a backup of this or an earlier release."""
    claim_data_folder(current_app)
    with db.engine.connect() as connection:
        require_empty(connection)
    data_dir = current_settings().data_dir
    with TemporaryDirectory(dir=data_dir) as folder:
        snapshot = Path(folder, _DATABASE)
        try:
            with zipfile.ZipFile(path) as archive, archive.open(_DATABASE) as packed, snapshot.open("wb") as unpacked:
                secret = archive.read(_SECRET)
                shutil.copyfileobj(packed, unpacked)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
            raise Refusal("BAD_BACKUP", f"{path} is not a whole EvalBook backup: {error}.") from None
        with opened(f"sqlite:///{snapshot}") as source:
            # The key first: rows without it could not be read, and would block a second attempt.
            replace_master_secret(data_dir, secret)
            return copy_database(source, db.engine)


def move_to_postgresql(url: str) -> int:
    """Copy this SQLite installation to an empty PostgreSQL database. The SQLite file stays as it is."""
    if not is_sqlite():
        raise Refusal("NOT_ON_SQLITE", "This installation is already on PostgreSQL. Use backup and restore.")
    if not url.startswith("postgresql") or make_url(url).get_backend_name() != "postgresql":
        raise Refusal("NOT_POSTGRESQL", "Give a URL such as postgresql://user@host/database.")
    # Whatever a running server wrote after the copy would be left behind.
    claim_data_folder(current_app)
    with opened(url) as target:
        return copy_database(db.engine, target)
