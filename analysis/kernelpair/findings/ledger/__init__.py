"""The ledger: compute, communication, copies and idle time that add up to wall time."""
