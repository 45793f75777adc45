"""The morning report: read from the store, digested, then laid out."""
