"""What an evaluation is for, and how far its results can be trusted."""

from collections.abc import Iterable

MODES = ("offline", "simulation", "release_gate", "online")
EXECUTION_MODES = ("existing_outputs", "managed_prompt", "http_target", "repository_change", "trace_replay")

# Weakest first.
ASSURANCES = (
    "legacy_reported",
    "development_unisolated",
    "reported",
    "independently_observed",
    "platform_verified",
)
ASSURANCE_RANK = {assurance: rank for rank, assurance in enumerate(ASSURANCES)}


def lowest_assurance(assurances: Iterable[str]) -> str:
    return min(assurances, key=ASSURANCE_RANK.__getitem__)
