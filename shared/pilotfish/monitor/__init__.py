"""Comparing a page with its last version, and deciding which alerts a change deserves."""
