"""JSON and YAML as people write them, with errors that name the line."""
