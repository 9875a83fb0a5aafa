"""A run with no baseline, shown as cases by models."""
