"""The limit on a process's open files, which starts at 256 on macOS and at 1,024 on most of Linux."""

import sys
from contextlib import suppress

_WANTED = 10_240  # the most that macOS grants
_ON_WINDOWS = 8192  # the C runtime's limit


def raise_file_limit() -> int:
    """Raises the soft limit as far as the hard one allows, and returns it."""
    if sys.platform == "win32":
        return _ON_WINDOWS
    import resource

    soft, hard = (
        sys.maxsize if limit == resource.RLIM_INFINITY else limit
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < (wanted := min(hard, _WANTED)):
        with suppress(ValueError, OSError):  # a sandbox may refuse
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
            return wanted
    return soft
