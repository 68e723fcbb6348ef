"""Repositories, runners, and the tasks in which runners execute commands."""
