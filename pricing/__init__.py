"""Exact money, rate revisions and the import of price sheets."""
