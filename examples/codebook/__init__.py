"""A stand-in for CodeBook's side of the peer protocol. It imports nothing from EvalBook."""
