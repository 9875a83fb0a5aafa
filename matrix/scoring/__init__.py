"""From receipts to metrics."""
