"""A proxy that official SDKs use with a new base URL and key, and nothing else changed."""
