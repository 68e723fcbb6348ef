"""Scoring live traffic, and what people make of results."""
