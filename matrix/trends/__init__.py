"""From many summary.json files to trends.json, trends.md and trends.html."""
