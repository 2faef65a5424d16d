"""The ways in. Each parses its input, calls one operation, and shows the result."""
