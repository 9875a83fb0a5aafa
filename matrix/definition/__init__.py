"""Matrix files: which suites a tier holds and how they are judged."""
