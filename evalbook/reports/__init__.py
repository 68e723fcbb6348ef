"""Finishing an evaluation: its signed report, supersession and bundle."""
