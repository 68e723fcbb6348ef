"""Versioned sets of checks."""
