"""The probes of the `serving` matrix."""
