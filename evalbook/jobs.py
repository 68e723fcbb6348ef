"""In a checkout, makes the top-level jobs/ folder importable as evalbook.jobs, its place in the wheel."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parent.parent / "jobs")]
