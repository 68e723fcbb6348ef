"""Evaluate AI outputs and code changes, and gate releases on the result."""

__version__ = "0.1.0"
