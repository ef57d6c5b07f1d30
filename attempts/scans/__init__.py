"""Review-only scans of past messages."""
