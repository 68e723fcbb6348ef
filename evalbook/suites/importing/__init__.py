"""Making a dataset and a suite from a file that a user already has."""
