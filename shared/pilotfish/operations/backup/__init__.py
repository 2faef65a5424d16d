"""Copying all that a fleet has stored to one file, and from there into empty storage."""
