"""What a caller may do. Each role includes those before it."""

from typing import Literal, get_args

Role = Literal["read", "write", "admin"]
# What let a caller in: the tokens of a server on loopback or of one that others can reach, or else neither.
GateKind = Literal["loopback", "exposed", "none"]
ROLES: tuple[Role, ...] = get_args(Role)


def includes(role: Role, needed: Role) -> bool:
    return ROLES.index(role) >= ROLES.index(needed)
