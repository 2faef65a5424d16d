"""The tokens that open the API of `serve`, and what the caller's own allows."""

from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.roles import Role
from pilotfish.operations.declaration import InQuery, operation
from pilotfish.runtime.errors import InputError
from pilotfish.storage.records.api_tokens import NewToken, Token, id_meant_by


class Tokens(TypedDict):
    tokens: list[Token]


class Caller(TypedDict):
    role: Role


@operation("GET role")
def own_role(app: AppContext) -> Caller:
    """The caller's role."""
    return {"role": app.role}


@operation("POST tokens", role="admin")
def add_token(
    app: AppContext, role: Role, name: Annotated[str, Meta(description="Who or what it is for.")] = ""
) -> NewToken:
    """Make a token, which is shown only in this answer."""
    return app.tokens.create(role, name)


@operation("GET tokens", role="admin")
def list_tokens(app: AppContext) -> Tokens:
    """List the tokens' ids, names and roles."""
    return {"tokens": app.tokens.all()}


@operation("DELETE tokens", role="admin")
def remove_token(app: AppContext, id: Annotated[InQuery[str], Meta(examples=["5d41402abc4b"])]) -> Token:
    """Remove a token, which stops working at once."""
    if _would_lock_out(app, id_meant_by(id)):
        raise InputError(
            "it is the last admin token, and without one nobody could make another: make one first"
        )
    return app.tokens.remove(id)


def _would_lock_out(app: AppContext, id: str) -> bool:
    """The command line, Python and a key in Azure need no token, and nor does loopback once none is left."""
    tokens = app.tokens.all()
    if app.gate == "none" or (app.gate == "loopback" and len(tokens) == 1):
        return False
    return [token["id"] for token in tokens if token["role"] == "admin"] == [id]
