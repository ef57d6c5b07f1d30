"""Quotas, budgets and rate limits, checked inside the reservation's transaction."""
