from evalbook.datasets import drafts
from evalbook.platform.queue import enqueue


def discard_draft(version_id: int) -> None:
    drafts.discard_draft(version_id)


def sweep() -> None:
    for version_id in drafts.abandoned_drafts():
        enqueue("datasets.discard_draft", version_id)
