"""A target's settings and their validation, and the other values that all layers pass around."""
