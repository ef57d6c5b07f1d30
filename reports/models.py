from reports.pages.models import ShownPage
from reports.receipts.models import SigningKey, StoredReceipt

__all__ = ["ShownPage", "SigningKey", "StoredReceipt"]
