"""The dgem-matrix command."""
