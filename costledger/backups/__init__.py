"""Backups of an SQLite deployment: one ZIP file that holds the database and the keys."""
