from evalbook.platform.outbox import enqueue_delivery, forget_old_messages, has_due_messages
from evalbook.platform.outbox_delivery import start_senders


def deliver() -> None:
    start_senders()


def sweep() -> None:
    if has_due_messages():
        enqueue_delivery()
    forget_old_messages()
