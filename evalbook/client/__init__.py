"""A small typed client for the JSON API. The command line uses nothing else to reach EvalBook."""

from evalbook.client.client import Client
from evalbook.client.multipart import Upload

__all__ = ["Client", "Upload"]
