"""The scorers that ship with EvalBook, a module for each family."""
