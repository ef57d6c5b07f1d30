"""What it takes for SQLite, PostgreSQL and MySQL to behave alike."""
