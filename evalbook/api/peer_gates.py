from evalbook.api.peer_routing import peer_route
from evalbook.evaluations.dispatch import cancel_evaluation
from evalbook.peers.authenticate import Peer
from evalbook.peers.gates import admit_for_peer, describe_status, describe_suites, get_peer_evaluation
from evalbook.peers.schemas import EvaluationChoice, EvaluationRequest
from evalbook.reports.read import describe_report, report_of
from evalbook.rules.values import JsonObject


@peer_route("suites")
def suites(peer: Peer, _: JsonObject) -> JsonObject:
    return describe_suites(peer)


@peer_route("evaluations", body=EvaluationRequest, status=202)
def evaluations(peer: Peer, body: JsonObject) -> JsonObject:
    return admit_for_peer(peer, body)


@peer_route("report", body=EvaluationChoice)
def report(peer: Peer, body: JsonObject) -> JsonObject:
    return describe_report(report_of(get_peer_evaluation(peer, body["evaluation_id"])))


@peer_route("cancel", body=EvaluationChoice)
def cancel(peer: Peer, body: JsonObject) -> JsonObject:
    evaluation = get_peer_evaluation(peer, body["evaluation_id"])
    cancel_evaluation(peer.actor, evaluation)
    return describe_status(evaluation)
