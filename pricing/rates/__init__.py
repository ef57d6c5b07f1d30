"""Revisions of rates: their JSON, which one is in force, and adding one."""
