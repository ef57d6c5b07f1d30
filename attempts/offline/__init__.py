"""Paid runs over labelled cases, with a file as the journal. No database is involved."""
