"""The ledger beside a provider's bill. Nothing here changes an attempt."""
