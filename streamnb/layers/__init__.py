"""What is derived from the ledger: equal on every replica, in the digest, and subtractable."""
