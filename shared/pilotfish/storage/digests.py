"""Hashes of bodies."""

import hashlib
from collections.abc import Callable

# From 2,048 bytes on, hashlib hands the interpreter to another thread, which costs more than a page's hash.
_PIECE_BYTES = 2047
_LARGE_BYTES = 256 * 1024


def digest(algorithm: Callable[[], "hashlib._Hash"], body: bytes) -> bytes:
    state, view = algorithm(), memoryview(body)
    step = _PIECE_BYTES if len(body) < _LARGE_BYTES else len(body)
    for start in range(0, len(body), step):
        state.update(view[start : start + step])
    return state.digest()
