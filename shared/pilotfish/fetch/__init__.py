"""Turning a request into a response."""
