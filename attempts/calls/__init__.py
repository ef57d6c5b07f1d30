"""Joins the dispatcher to the ledger and to a guild's credentials."""
