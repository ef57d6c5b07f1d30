"""Bounded load on loopback while processes are killed and the provider misbehaves."""
