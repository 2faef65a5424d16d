"""Comparing today's answers with those that a release gave."""


def as_released(now, then):
    """Today's answer, without the members that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_released(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now
