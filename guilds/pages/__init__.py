"""Pages for signing in, and for a guild's keys, credentials, members and audit log."""
