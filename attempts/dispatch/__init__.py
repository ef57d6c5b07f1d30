"""Sends one call to a provider, between its two records. Nothing here knows of Django."""
