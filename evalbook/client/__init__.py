"""A small typed client for the JSON API. The command line uses nothing else to reach EvalBook."""

from evalbook.client.client import Client
from evalbook.client.multipart import Upload
from evalbook.rules.refusal import Refusal

__all__ = ["Client", "Refusal", "Upload"]
