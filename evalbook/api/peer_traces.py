from evalbook.api.peer_routing import peer_route
from evalbook.peers.authenticate import Peer
from evalbook.peers.spans import SpanBatchRequest, take_batch
from evalbook.rules.values import JsonObject
from evalbook.traces.spans import MAX_DELIVERY_BYTES


@peer_route("traces", body=SpanBatchRequest, max_bytes=MAX_DELIVERY_BYTES)
def take_traces(peer: Peer, body: JsonObject) -> JsonObject:
    receipt = take_batch(peer, body)
    refused = {"rejected": receipt.rejected, "problem": receipt.problem} if receipt.rejected else {}
    return {"accepted": receipt.accepted, "duplicate": receipt.duplicate} | refused
