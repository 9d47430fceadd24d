"""The console's users and their logins."""

import hashlib
import re
import secrets
import time
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from bmcad.errors import BmcadError
from bmcad.storage import accounts
from bmcad.storage.accounts import User
from bmcad.storage.store import Store

ADMIN = "admin"
MIN_PASSWORD_LENGTH = 12


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@cache
def _decoy_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def set_user(store: Store, name: str, role: str, password: str) -> None:
    """Make a user, or change one, which also logs them out."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise BmcadError("a user name is 1 to 64 letters, digits and . _ @ -")
    if len(password) < MIN_PASSWORD_LENGTH:
        raise BmcadError(f"a password needs at least {MIN_PASSWORD_LENGTH} characters")
    user = User(name=name.lower(), role=role, password_hash=generate_password_hash(password))
    with store.write() as transaction:
        accounts.save(transaction, user)


def remove_user(store: Store, name: str) -> None:
    with store.write() as transaction:
        if accounts.get(transaction, name.lower()) is None:
            raise BmcadError(f"there is no user {name!r}")
        accounts.remove(transaction, name.lower())


def list_users(store: Store) -> list[User]:
    with store.read() as transaction:
        return accounts.every(transaction)


def log_in(store: Store, name: str, password: str, minutes: float) -> str | None:
    """A new session's token. An unknown name takes as long to refuse as a wrong password."""
    with store.read() as transaction:
        user = accounts.get(transaction, name)
    if not check_password_hash(user.password_hash if user else _decoy_hash(), password) or user is None:
        return None
    token = secrets.token_urlsafe(32)
    with store.write() as transaction:
        accounts.add_login(transaction, user.name, _digest(token), expires_at=time.time() + 60 * minutes)
    return token


def user_of(store: Store, token: str) -> User | None:
    with store.read() as transaction:
        return accounts.logged_in(transaction, _digest(token))


def log_out(store: Store, token: str) -> None:
    with store.write() as transaction:
        accounts.end_login(transaction, _digest(token))
