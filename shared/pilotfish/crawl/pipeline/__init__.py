"""What a response becomes: links, a version, fields and alerts."""
