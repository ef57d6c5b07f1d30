from reports.receipts.models import StoredReceipt

__all__ = ["StoredReceipt"]
