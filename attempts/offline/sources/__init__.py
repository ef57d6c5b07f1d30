"""Each kind of labelled data that a benchmark can be prepared from."""
