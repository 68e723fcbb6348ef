"""A client for the JSON API."""
