"""Delivers a guild's events to its channels."""
