"""What the benchmarks share. The server, API and site helpers are those of the tests."""
