"""Every stored record, with its schema."""
