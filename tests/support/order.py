"""The order of a parallel run, so that no worker starts a long test when the others are nearly done."""

# What each worker starts with. Tests that mostly wait run beside tests that mostly compute.
FIRST = (
    ("tests/system/test_chaos.py", "tests/extract/test_limits.py", "tests/crawl/test_python_docs.py"),
    ("tests/crawl/test_outages.py", "tests/examples/", "tests/operations/importers/test_real_files.py"),
    ("tests/system/", "tests/storage/sqlite/test_faults.py", "tests/entry/cli/test_health.py"),
    ("tests/entry/dashboard/",),
    (
        "tests/entry/http/test_openapi.py",
        "tests/crawl/test_large_sitemaps.py",
        "tests/entry/functions/",
        "tests/deploy/",
    ),
    # The first two share fixed ports, so in two workers they would wait for each other.
    (
        "tests/release/",
        "tests/operations/backup/test_release.py",
        "tests/fetch/browser/",
        "tests/fetch/logins/test_rendered.py",
    ),
)


def long_ones_first(items, workers):
    """xdist's `worksteal` gives each worker an equal run of the list, and takes work back from its end."""
    shares, rest = [[] for _ in range(workers)], list(items)
    for number, paths in enumerate(FIRST):
        for path in paths:
            shares[number % workers] += [item for item in rest if item.nodeid.startswith(path)]
            rest = [item for item in rest if not item.nodeid.startswith(path)]
    ordered = []
    for number, share in enumerate(shares):
        room = max(0, (len(items) - len(ordered)) // (workers - number) - len(share))
        ordered += share + rest[:room]
        rest = rest[room:]
    return ordered + rest
