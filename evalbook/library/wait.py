"""Waiting for evaluations, and keeping them moving where nothing else does."""

import time
from collections.abc import Callable

from evalbook.client.shapes import Evaluation, Progress
from evalbook.library.place import Place

ShowProgress = Callable[[Progress], None]
_STALL_SECONDS = 2.0


def wait_for(place: Place, evaluation_id: int, show: ShowProgress) -> Evaluation:
    done, moved_at = None, time.monotonic()
    for latest in place.client.watch(evaluation_id, place.sleep):
        show(latest["progress"])
        if latest["progress"]["done"] != done:
            done, moved_at = latest["progress"]["done"], time.monotonic()
        elif latest["verdict"] is None and time.monotonic() - moved_at > _STALL_SECONDS:
            place.revive(latest["id"])
            moved_at = time.monotonic()
    return latest
