"""Numbers as people read them."""

from collections.abc import Mapping, Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def breakdown(counts: Mapping[str, int], most: int | None = None) -> str:
    """The largest first. Those after the first `most` are summed."""
    ranked = sorted((item for item in counts.items() if item[1]), key=lambda item: (-item[1], item[0]))
    if most is not None and len(ranked) > most:
        ranked[most:] = [("other", sum(number for _, number in ranked[most:]))]
    return ", ".join(f"{number:,} {name}" for name, number in ranked)


def duration(seconds: float) -> str:
    for unit, scale in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * scale:
            return f"{seconds / scale:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
