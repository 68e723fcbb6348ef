"""Experiments: several ordinary evaluations of one suite, each compared with the first."""
