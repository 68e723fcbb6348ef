"""Organizations, projects, people and keys."""
