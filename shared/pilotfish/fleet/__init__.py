"""The pilot: the timer that assigns domains to instances, notices deaths and collects garbage."""
