"""Stands in for the application under test."""

import re


def answer(question: str) -> str:
    return str(sum(map(int, re.findall(r"\d+", question))))
