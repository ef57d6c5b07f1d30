"""Bounded load on loopback, while processes, connections, disks and the provider fail."""
