"""Queued evaluations. The row is the record; the broker only wakes a worker."""
