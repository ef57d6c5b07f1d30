"""The pages that report on the ledger."""
