"""The runner: a separate program that executes commands. It knows the server only through one HTTP route."""
