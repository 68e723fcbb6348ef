"""Versioned sets of examples."""
