"""Cost & Usage: totals, the list of attempts, and CSV."""
