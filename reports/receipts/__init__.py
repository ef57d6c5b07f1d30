"""Signed, chained daily receipts of savings. Checking one needs no database."""
