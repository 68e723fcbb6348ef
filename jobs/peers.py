from evalbook.peers.deliveries import link_headers
from evalbook.peers.gates import add_callback
from evalbook.platform.outbox import Message
from evalbook.reports.models import Report


def report_issued(report: Report) -> None:
    add_callback(report.evaluation)


def sign_for_link(message: Message) -> dict[str, str] | None:
    return link_headers(message)
