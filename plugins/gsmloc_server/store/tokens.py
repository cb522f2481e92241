"""Named tokens. Only their digests are stored."""

import json
import secrets
import time
from collections.abc import Iterable

import sqlalchemy as sa

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, natural_key, suggestion, tidy
from gsmloc_server.store.database import Database
from gsmloc_server.store.records import Role, Token, digest
from gsmloc_server.store.schema import tokens
from gsmloc_server.store.times import micros

NAME_LENGTH = 128


class Tokens:
    """Each method waits for the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, role: Role, sites: Iterable[str] = ()) -> str:
        """The new secret. It is in lower case, since FIND3's Android app lowercases addresses."""
        name, sites = tidy(name), list(dict.fromkeys(map(tidy, sites)))
        if not all(0 < len(each) <= NAME_LENGTH for each in (name, *sites)):
            raise InputError(f"the name of a token or site is 1 to {NAME_LENGTH} characters")
        secret = secrets.token_hex(16)
        row = canonical(name), name, role, json.dumps(sites), digest(secret), micros(time.time())
        with self._database.writing() as (connection, _):
            if connection.scalar(sa.select(tokens.c.key).filter_by(key=canonical(name))):
                raise InputError(f"there is a token {name!r}; revoke it, or choose another name")
            connection.execute(tokens.insert().values(row))
        return secret

    def all(self) -> list[Token]:
        found = (
            Token(name, role, tuple(json.loads(sites)), hashed, created / 1e6)
            for _, name, role, sites, hashed, created in self._database.rows(sa.select(tokens))
        )
        return sorted(found, key=lambda token: natural_key(token.name))

    def revoke(self, name: str) -> None:
        with self._database.writing() as (connection, _):
            revoked = connection.execute(tokens.delete().filter_by(key=canonical(name))).rowcount
        if not revoked:
            known = (token.name for token in self.all())
            raise InputError(f"no token {name!r}; {suggestion(name, known)}")
