"""Run with `python -m benchmarks [NAME]...`.

A benchmark is a module here with `run(trial)`. With `ROWS`, it runs at that size and at a tenth of it. With
`ONLY_BY_NAME`, it is too long for a full run.
"""
