"""Tenants, their members and keys, providers and credentials, and the audit log."""
