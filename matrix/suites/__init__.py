"""The kinds of suite that any target can run."""
