"""The steps of `evalbook run`: plan, publish, wait, and show the outcome."""
