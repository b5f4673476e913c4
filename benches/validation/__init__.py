"""Long studies of accuracy: `python -m benches.validation.NAME` prints a table."""
