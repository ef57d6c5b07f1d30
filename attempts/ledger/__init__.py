"""The ledger: attempts, and the running totals that change in the same transaction."""
