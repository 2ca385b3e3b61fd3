"""Networks only: no files and no loops."""
