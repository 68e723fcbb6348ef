"""Settings, database, queue, secrets and processes."""
