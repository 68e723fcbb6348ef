"""Pure rules: values, modes, assurance, verdicts and digests."""
