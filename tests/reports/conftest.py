from tests.support.reports import ago, visit

__all__ = ["ago", "visit"]
