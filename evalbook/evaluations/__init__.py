"""Admitting an evaluation, obtaining its outputs and scoring its cases."""
