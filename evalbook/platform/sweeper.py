"""The sweeper calls each job module's `sweep`, which queues what is due and clears what was abandoned."""

import logging

from flask import current_app

from evalbook.platform.hooks import hooks_named
from evalbook.platform.outages import log_failure
from evalbook.platform.queue import announce
from evalbook.platform.stopping import stopping

SWEEP_SECONDS = 1
log = logging.getLogger(__name__)


def sweep_once() -> None:
    for sweep in hooks_named("sweep"):
        try:
            with current_app.app_context():
                sweep()
        except Exception as error:
            log_failure(log, f"The sweep of {sweep.__module__} failed, and will be tried again", error)


def sweep_until_stopped() -> None:
    announce("sweeper")
    while not stopping.is_set():
        sweep_once()
        stopping.wait(SWEEP_SECONDS)
