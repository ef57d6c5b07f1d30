from reports.receipts.models import SigningKey, StoredReceipt

__all__ = ["SigningKey", "StoredReceipt"]
