"""A Flask application with its data folder, database and queue, but no routes yet."""

import fcntl

from flask import Flask

from evalbook.platform.database import connect_database, db
from evalbook.platform.migrate import migrate
from evalbook.platform.queue import attach_queue
from evalbook.platform.secrets import derive_key, load_master_secret
from evalbook.platform.settings import ASSETS, Settings
from evalbook.rules.refusal import Refusal


def create_base_app(settings: Settings) -> Flask:
    app = Flask("evalbook", template_folder=ASSETS / "templates", static_folder=ASSETS / "static")
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only a missing one: closing any handle on an open database would drop this process's locks on it.
    if database := settings.missing_database:
        # The folder may be one that others can read. SQLite gives its side files the same mode.
        database.touch(mode=0o600)
    connect_database(app, settings.database_url)
    attach_queue(app, settings.redis_url)
    with (settings.data_dir / "setup.lock").open("w") as setup_lock, app.app_context():
        # Two commands may meet a new data folder at the same moment.
        fcntl.flock(setup_lock, fcntl.LOCK_EX)
        master_secret = load_master_secret(settings.data_dir)
        migrate(db.engine)
    app.config.update(
        SETTINGS=settings,
        SECRET_KEY=derive_key(master_secret, "sessions"),
        ENCRYPTION_KEY=derive_key(master_secret, "encryption"),
    )
    # Held for as long as this process or a fork of it lives.
    app.extensions["folder_in_use"] = (settings.data_dir / "in-use.lock").open("w")
    fcntl.flock(app.extensions["folder_in_use"], fcntl.LOCK_SH)
    return app


def claim_data_folder(app: Flask) -> None:
    """Be the only one to use the data folder from now on. Others wait until this process ends."""
    try:
        fcntl.flock(app.extensions["folder_in_use"], fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal("IN_USE", "EvalBook is running on this data folder. Stop it first.") from None
