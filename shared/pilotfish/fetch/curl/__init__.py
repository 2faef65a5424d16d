"""Sending one request with libcurl."""
