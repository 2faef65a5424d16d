"""The tokens that open the API of `serve`, each with a role. Only their hashes are stored."""

import hashlib
import hmac
import re
import secrets
import time
from typing import TypedDict

from pilotfish.model.roles import ROLES, Role
from pilotfish.runtime.errors import InputError, NotFoundError, Problem
from pilotfish.storage.tables import Partition, Row, Write

TOKEN = re.compile(r"pf_[A-Za-z0-9_-]{43}")
_ID = re.compile("[0-9a-f]{12}")
_FIRST, _PAST_THE_LAST = "0", "g"
_MOST_TOKENS = 1000
_LONGEST_NAME = 100


class Token(TypedDict):
    id: str
    name: str | None
    role: Role
    created_at: float


class NewToken(Token):
    token: str


class ApiTokens:
    def __init__(self, rows: Partition) -> None:
        self._rows = rows

    def create(self, role: Role, name: str = "") -> NewToken:
        """The token is returned only this once."""
        if role not in ROLES:
            raise InputError(Problem(f"expected one of {', '.join(ROLES)}", "role"))
        if len(name) > _LONGEST_NAME or not name.isprintable():
            raise InputError(Problem(f"expected one line of up to {_LONGEST_NAME} characters", "name"))
        if len(self.all()) >= _MOST_TOKENS:
            raise InputError(f"there are {_MOST_TOKENS:,} tokens already; remove some")
        token = "pf_" + secrets.token_urlsafe(32)  # too many bits to guess, so a fast hash will do
        row = Row(Hash=_hash(token), Role=role, Name=name.strip(), At=time.time())
        row.key = _id_of(token)
        self._rows.write(Write("put", row.key, row))
        return {**_described(row), "token": token}

    def all(self) -> list[Token]:
        found = map(_described, self._rows.range(_FIRST, _PAST_THE_LAST))
        return sorted(found, key=lambda each: each["created_at"])

    def exist(self) -> bool:
        return bool(self._rows.first(_FIRST, _PAST_THE_LAST, 1))

    def find(self, token: str) -> Token | None:
        """A malformed token costs no storage call."""
        row = self._rows.get(_id_of(token)) if TOKEN.fullmatch(token) else None
        return _described(row) if row and hmac.compare_digest(row["Hash"], _hash(token)) else None

    def remove(self, which: str) -> Token:
        """Given its id, or the token itself."""
        key = id_meant_by(which)
        if not (row := self._rows.get(key) if _ID.fullmatch(key) else None):
            raise NotFoundError("there is no token with that id; see `pilotfish tokens list`")
        self._rows.delete_all([key])
        return _described(row)


def id_meant_by(which: str) -> str:
    """Given a token's id, or the token itself."""
    return _id_of(which) if TOKEN.fullmatch(which) else which


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _id_of(token: str) -> str:
    return _hash(token)[:12]


def _described(row: Row) -> Token:
    return {"id": row.key, "name": row["Name"] or None, "role": row["Role"], "created_at": row["At"]}
