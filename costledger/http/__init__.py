"""HTTP plumbing that the apps share."""
