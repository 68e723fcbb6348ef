"""A project with something of every kind in it, and ways to look at a whole database."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from redis import Redis
from sqlalchemy import NullPool, create_engine, select

from evalbook.operations.schema import tables_in
from evalbook.platform.database import db
from tests.support.api import EXACT
from tests.support.spans import send_trace


def fill_project(api, text):
    """Returns the body of a gate's report. `text` goes into an example, an output and a trace."""
    suite = api.create_suite({"a": text, "b": "x\udc00\0"}, [EXACT], modes=["offline", "release_gate"])
    first = api.evaluate(suite, {"a": text, "b": 2**64})
    api.evaluate(suite, {"a": text}, baseline=first["evaluation_id"])
    api.evaluate(api.create_suite(checks=[EXACT]), execution_mode="trace_replay", trace_ids=[send_trace(api, text)])
    address = "http://127.0.0.1:9"
    api.post("bindings", {"name": "bot", "url": address, "headers": {"X-Key": "a secret header"}})
    api.post("links", {"app": "codebook", "workspace_id": "44", "organization_id": 12, "base_url": address})
    api.post("runners", {"name": "builder", "isolation": "container"})
    return api.evaluate(suite, {"a": text, "b": "x\udc00\0"}, mode="release_gate", subject={"build": 1})


def times_in_files(server, text):
    """How often the log and the SQLite files hold `text`, in use or not."""
    # Opening the database in the test's own process would drop that process's locks on it.
    count = "import sys; print(sum(open(path, 'rb').read().count(sys.argv[1].encode()) for path in sys.argv[2:]))"
    files = [server.log_path, *server.data_dir.glob("evalbook.db*")]
    return int(subprocess.check_output([sys.executable, "-S", "-c", count, text, *files]))


def _is_in_queue_or_log(server, text):
    redis = Redis.from_url(server.redis_url)
    queued = [repr(redis.hgetall(key)) for key in redis.scan_iter(_type="hash")] + [repr(redis.keys())]
    return text in "".join(queued) + server.log()


def is_anywhere(server, text):
    return times_in_files(server, text) > 0 or is_in_postgresql(server, text) or _is_in_queue_or_log(server, text)


def is_kept(server, text):
    """Like `is_anywhere`, without waiting for the shared server's large database to be rewritten."""
    if not is_anywhere(server, text):
        return False
    if not server.database_url.startswith("sqlite"):
        return True
    with TemporaryDirectory() as folder, server.app.app_context(), db.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (f"{folder}/compact.db",))
        return text.encode() in Path(folder, "compact.db").read_bytes() or _is_in_queue_or_log(server, text)


def all_rows(database_url):
    """Less the audit entries that backing up, restoring and moving make, which only one of two copies has."""
    with create_engine(database_url, poolclass=NullPool).connect() as connection:
        rows = {
            table.name: [dict(row) for row in connection.execute(select(table).order_by(*table.primary_key)).mappings()]
            for table in tables_in(connection)
        }
    if "audit_entries" in rows:
        rows["audit_entries"] = [entry for entry in rows["audit_entries"] if entry["kind"] != "installation"]
    return rows


def is_in_postgresql(server, text):
    """Whether any row holds `text`, as text or as bytes. An SQLite server's rows are in `times_in_files`."""
    if not server.database_url.startswith("postgres"):
        return False
    with psycopg.connect(server.database_url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        holds = "strpos(one::text, %(text)s) > 0 OR strpos(one::text, %(hex)s) > 0"
        anywhere = " UNION ALL ".join(f'SELECT 1 FROM "{table}" AS one WHERE {holds}' for (table,) in tables)
        return bool(connection.execute(f"{anywhere} LIMIT 1", {"text": text, "hex": text.encode().hex()}).fetchone())
