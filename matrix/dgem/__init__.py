"""All that is dgem's alone. Only the registry imports it."""
