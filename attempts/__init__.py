"""Everything that is written to the ledger, and the ways in."""
