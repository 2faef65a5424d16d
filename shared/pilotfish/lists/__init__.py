"""Reading users' files: lists of targets and of proxies."""
