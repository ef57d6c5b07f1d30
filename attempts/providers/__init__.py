"""Calling providers and reading what they answer. Nothing here knows of Django."""
