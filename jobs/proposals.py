from typing import TYPE_CHECKING

from evalbook.peers.proposals import take_answer
from evalbook.platform.outbox import Message

if TYPE_CHECKING:
    from evalbook.platform.outbound import Reply


def proposal_answered(message: Message, reply: "Reply") -> None:
    take_answer(message, reply.body)
