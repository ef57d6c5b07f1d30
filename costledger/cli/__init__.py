"""The `costledger` command, and what its subcommands share."""
