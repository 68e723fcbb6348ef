"""Running a suite from Python, on a server or in the data folder. `evalbook run` is a terminal around this."""
