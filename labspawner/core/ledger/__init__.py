"""Who holds what, and what is free: the ledger, each node's use, fit and scoring."""
