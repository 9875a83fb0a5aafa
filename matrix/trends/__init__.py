"""From many summary.json files to trends.json and trends.md."""
