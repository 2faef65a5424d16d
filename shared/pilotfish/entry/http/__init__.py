"""The HTTP API: its routes, their replies and their description."""
