from evalbook.peers.proposals import take_answer
from evalbook.platform.outbox import Message
lazy from evalbook.platform.outbound import Reply


def proposal_answered(message: Message, reply: Reply) -> None:
    take_answer(message, reply.body)
