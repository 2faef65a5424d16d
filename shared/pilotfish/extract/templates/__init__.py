"""Templates, which turn a page into fields. Users write them in TOML or Python."""
