"""Evaluate AI outputs and code changes, and gate releases on the result."""

lazy from evalbook.library.evaluate import evaluate
lazy from evalbook.library.result import Result
lazy from evalbook.rules.refusal import Refusal

__version__ = "0.1.0"
__all__ = ["Refusal", "Result", "evaluate"]
