"""Recorded traces: taking spans in under the capture policy, reading them, and erasing their bodies."""
