"""What `evalbook run` shows and writes. The run itself is in evalbook.library."""
