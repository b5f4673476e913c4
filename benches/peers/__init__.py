"""Ours beside the peers, in one run. Each module but `table` gives its rows from `rows()`."""
