"""Gates on cards, decided at once by their subject."""

from tests.peers.suites import BAD, GOOD


def gate(api, suite_id, card, passes, **subject):
    subject = (GOOD if passes else BAD) | {"resource_id": f"card:{card}"} | subject
    return api.start({"id": suite_id}, mode="release_gate", subject=subject)


def gate_all(api, suite_id, verdicts):
    """`verdicts` maps each card to whether it passes."""
    for evaluation in [gate(api, suite_id, card, passes) for card, passes in verdicts.items()]:
        api.report(evaluation)
