"""The ways into the ledger: the gateway, the ledger API, and imports of the past."""
