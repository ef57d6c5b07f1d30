"""The pages that edit limits, scans, credentials in use and GPU records."""
