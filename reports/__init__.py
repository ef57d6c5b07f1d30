"""Everything that is read from the ledger, and its pages."""
