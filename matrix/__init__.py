"""A regression matrix for model endpoints."""
