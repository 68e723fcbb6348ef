"""The sweeper calls each job module's `sweep`, which queues what is due and clears what was abandoned."""

import logging
import time
from typing import NoReturn

from flask import current_app

from evalbook.platform.hooks import hooks_named
from evalbook.platform.queue import announce

SWEEP_SECONDS = 1
log = logging.getLogger(__name__)


def sweep_once() -> None:
    for sweep in hooks_named("sweep"):
        try:
            with current_app.app_context():
                sweep()
        except Exception:
            log.exception("The sweep of %s failed, and will be tried again.", sweep.__module__)


def sweep_forever() -> NoReturn:
    announce("sweeper")
    while True:
        sweep_once()
        time.sleep(SWEEP_SECONDS)
