"""Checks on a chat model's response."""
