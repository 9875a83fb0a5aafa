"""Schedules, automations and work-pool settings."""
