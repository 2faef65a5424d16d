"""Parsing HTML, and reading its text and structured data."""
