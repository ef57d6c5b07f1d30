"""Importing rates. Each format is one small reader that gives the same offers."""
