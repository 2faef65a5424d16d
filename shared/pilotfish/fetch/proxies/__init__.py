"""Which proxy a request takes: the round robin, health and concurrency limits."""
