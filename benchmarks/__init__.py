"""Run with `python -m benchmarks [NAME]...`. A benchmark is a module here whose `run(folder, rows)` yields Figures."""
