"""The plain values that every floor shares. Nothing here knows of Django."""
