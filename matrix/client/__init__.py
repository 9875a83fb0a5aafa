"""Talking to targets."""
