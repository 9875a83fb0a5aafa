"""The cross-model pass matrix: golden cases, asked of several models several times."""
