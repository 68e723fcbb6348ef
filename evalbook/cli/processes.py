"""The processes behind `serve`, `web` and `worker`."""

import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import click
from flask import Flask
from gunicorn.app.base import BaseApplication
from sqlalchemy.orm import configure_mappers

from evalbook.accounts.invitations import invite_first_admin
from evalbook.accounts.projects import DEFAULT_PROJECT, ensure_project, has_projects
from evalbook.application import create_app, warm_up
from evalbook.demo import add_demo, reserve_demo_project
from evalbook.platform import queue
from evalbook.platform.database import db
from evalbook.platform.discovery import modules_of
from evalbook.platform.logs import configure_logging
from evalbook.platform.settings import Settings, current_settings
from evalbook.platform.stopping import DRAIN_SECONDS, drain, stopping
from evalbook.platform.supervisor import Child, Supervisor
from evalbook.platform.sweeper import sweep_until_stopped
from evalbook.reports.signing import private_signing_key
from evalbook.rules.refusal import Refusal

_WEB_PROCESSES, _WEB_THREADS = 2, 16


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, listener: socket.socket) -> None:
        self._app, self._listener = app, listener
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"fd://{os.dup(self._listener.fileno())}",
            "worker_class": "gthread",
            "workers": _WEB_PROCESSES,
            "threads": _WEB_THREADS,
            "graceful_timeout": DRAIN_SECONDS,
            # Without Redis, jobs run in these processes too. Gunicorn also calls this in its arbiter.
            "worker_exit": lambda _, worker: drain() if worker.pid == os.getpid() else None,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def run_processes(
    *,
    address: tuple[str, int] | None = None,
    workers: int = 0,
    demo: bool = False,
    allow_hosts: tuple[str, ...] = (),
) -> None:
    settings = Settings.from_environment()
    configure_logging(settings.log_format)
    settings = replace(settings, allow_hosts=settings.allow_hosts + allow_hosts)
    if not settings.redis_url and not (address and workers):
        raise Refusal("NO_REDIS", "Separate parts need EVALBOOK_REDIS_URL. `evalbook serve` needs nothing.")
    supervisor = Supervisor()
    listener = address and _listen(*address)
    settings = replace(settings, redis_url=settings.redis_url or _start_private_redis(supervisor))
    app = create_app(settings)
    with app.app_context():
        greeting = _prepare(listener, demo)
        # No connection may be shared across a fork.
        db.session.close()
        db.engine.dispose()
    if listener:
        warm_up(app)
        supervisor.start(Child("web", lambda: _Gunicorn(app, listener).run()))
    if workers:
        supervisor.start(Child("sweeper", partial(_within, app, _sweep)))
    if workers and settings.redis_url:
        supervisor.start(Child("urgent worker", partial(_within, app, lambda: queue.work(["urgent"]))))
        for _ in range(workers):
            supervisor.start(Child("worker", partial(_within, app, lambda: queue.work(["urgent", "bulk"]))))
    if demo:
        supervisor.start(Child("demo", partial(_within, app, add_demo), runs_once=True))
    click.echo(greeting)
    supervisor.supervise()


def _within(app: Flask, run: Callable[[], object]) -> None:
    try:
        with app.app_context():
            run()
    finally:
        drain()


def _sweep() -> None:
    # In a thread, because the signal may come while this one holds the event's lock.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stopping.set).start())
    sweep_until_stopped()


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, so that the port stays ours while a web process is restarted."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        # A failed look-up of the name has a negative number of its own.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "There is no such host"
        message = f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        raise Refusal("CANNOT_LISTEN", message) from None


def _start_private_redis(supervisor: Supervisor) -> str | None:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        click.echo("No redis-server or valkey-server was found, so jobs run inside the server's own processes.")
        return None
    path: Path = supervisor.private_dir / "redis.sock"
    arguments = ["--port", "0", "--unixsocket", str(path), "--save", "", "--dir", str(path.parent)]
    arguments += ["--logfile", str(path.with_suffix(".log"))]
    supervisor.start(Child("redis", lambda: os.execv(program, [program, *arguments]), stops_last=True))
    give_up_at = time.monotonic() + 10
    while not path.exists():
        if time.monotonic() > give_up_at:
            raise Refusal("NO_REDIS", f"{program} did not start. Set EVALBOOK_REDIS_URL to use another.", status=503)
        time.sleep(0.005)
    return f"unix://{path}"


def _prepare(listener: socket.socket | None, demo: bool) -> str:
    """Do once what every child would otherwise do for itself. Returns what to tell the operator."""
    modules_of("evalbook.jobs")
    import_module("rq")
    configure_mappers()
    # A wrong secret key should stop the start, not the first report.
    private_signing_key()
    if listener is None:
        return "EvalBook's workers are running."
    if not has_projects():
        ensure_project(DEFAULT_PROJECT)
    if demo:
        reserve_demo_project()
    host, port = listener.getsockname()[:2]
    shown_host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url, token = f"http://{shown_host}:{port}", invite_first_admin()
    public_url = (current_settings().public_url or url).rstrip("/")
    first_account = f"\nOpen this link to create the first account. It works once:\n\n  {public_url}/join/{token}\n"
    return f"EvalBook is running at {url}{first_account if token else ''}"
