"""Labels of evaluations that mean something to EvalBook."""

# That of an evaluation which only repeats another. It is no step in a suite's history.
REPRODUCTION = "reproduction"
