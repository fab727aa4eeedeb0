"""One module per format. Each subclass of `LineReader` or `DatabaseReader` here is found by itself."""
