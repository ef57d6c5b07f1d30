"""Does self-hosting pay? The arithmetic here needs no database."""
