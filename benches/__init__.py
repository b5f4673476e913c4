"""Benchmarks for asv. `python -m benches.peers` times the same jobs beside other packages."""
