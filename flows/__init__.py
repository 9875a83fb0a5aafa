"""Prefect flows, and the Python interface."""
