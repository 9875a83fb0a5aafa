"""From settings to a plan, and from a plan to recordings."""
