"""The stand-in for a check that has no scorer here."""

from dataclasses import dataclass

from evalbook.scorers.base import Sample, Score, Scorer, scorer, setting
from evalbook.scorers.settings import Text


@scorer("unsupported", version=1)
@dataclass(frozen=True)
class Unsupported(Scorer):
    """Never decides. It holds the place of a check that is still to be written, and blocks a pass."""

    reason: str = setting(Text(required=True), "What should be checked, and why it is not.")

    def score(self, sample: Sample) -> Score:
        return Score.unsupported(self.reason)
