"""Looking after a whole installation: backups, moving its database, deleting a project and its health."""
