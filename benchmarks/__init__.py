"""Ratios measured within one run. docs/performance.md gives the method and the figures."""
