"""Hand-written statements for the ledger's hot path, where the ORM was two thirds of the CPU."""

from costledger.db.bulk.tables import BulkTable, read, transaction

__all__ = ["BulkTable", "read", "transaction"]
