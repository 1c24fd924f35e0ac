"""Communication: how much of it is transfer, how much is waiting, and for whom."""
