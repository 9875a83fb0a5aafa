"""The cases of dgem's suites."""
