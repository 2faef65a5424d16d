"""What a domain fetches next, and when."""
