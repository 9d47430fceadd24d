"""The console's users and their logins."""

import hashlib
import re
import secrets
import time
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from bmcad.errors import BmcadError
from bmcad.storage import accounts, audit
from bmcad.storage.accounts import User
from bmcad.storage.audit import Action
from bmcad.storage.states import UserRole
from bmcad.storage.store import Store, Transaction

MIN_PASSWORD_LENGTH = 12


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@cache
def _decoy_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def add_user(store: Store, name: str, role: UserRole, password: str, author: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise BmcadError("a user name is 1 to 64 letters, digits and . _ @ -")
    user = User(name=name.lower(), role=role, password_hash=_hashed(password))
    with store.write() as transaction:
        if accounts.get(transaction, user.name):
            raise BmcadError(f"there is a user {user.name!r} already")
        accounts.save(transaction, user)
        audit.record(transaction, author, Action.ACCOUNT, f"added {user.name}, as {role}")


def change_user(
    store: Store, name: str, author: str, role: UserRole | None = None, password: str | None = None
) -> User:
    """What is not given stays. It logs the user out, and a new password lifts a lock."""
    password_hash = None if password is None else _hashed(password)
    with store.write() as transaction:
        before = _existing(transaction, name)
        user = User(before.name, role or before.role, password_hash or before.password_hash)
        accounts.save(transaction, user)
        if password_hash:
            audit.record(transaction, author, Action.ACCOUNT, f"set the password of {user.name}")
        if user.role != before.role:
            audit.record(transaction, author, Action.ACCOUNT, f"made {user.name} {user.role}")
    return user


def remove_user(store: Store, name: str, author: str) -> None:
    with store.write() as transaction:
        user = _existing(transaction, name)
        accounts.remove(transaction, user.name)
        audit.record(transaction, author, Action.ACCOUNT, f"removed {user.name}")


def own_account(store: Store, system_name: str, password: str) -> str:
    """A reader's account for the person who runs this process, made or reset. Returns its name."""
    name = re.sub(r"\W", "_", system_name.lower())[:64]
    if user_named(store, name):
        change_user(store, name, name, password=password)
    else:
        add_user(store, name, UserRole.READER, password, name)
    return name


def user_named(store: Store, name: str) -> User | None:
    with store.read() as transaction:
        return accounts.get(transaction, name.lower())


def list_users(store: Store) -> list[User]:
    with store.read() as transaction:
        return accounts.every(transaction)


def has_password(user: User | None, password: str) -> bool:
    """An unknown name takes as long to refuse as a wrong password."""
    return check_password_hash(user.password_hash if user else _decoy_hash(), password) and user is not None


def log_in(store: Store, name: str, password: str, minutes: float, address: str = "") -> str | None:
    """A new session's token."""
    user = user_named(store, name)
    if not has_password(user, password) or user is None:
        # An unknown name may be a password typed into the wrong field.
        audit.note(store, user.name if user else "(unknown name)", Action.FAILED_LOGIN, address)
        return None
    token = secrets.token_urlsafe(32)
    with store.write() as transaction:
        accounts.add_login(transaction, user.name, _digest(token), expires_at=time.time() + 60 * minutes)
        audit.record(transaction, user.name, Action.LOGIN, address)
    return token


def user_of(store: Store, token: str) -> User | None:
    with store.read() as transaction:
        return accounts.logged_in(transaction, _digest(token))


def log_out(store: Store, token: str, name: str) -> None:
    with store.write() as transaction:
        accounts.end_login(transaction, _digest(token))
        audit.record(transaction, name, Action.LOGOUT)


def _hashed(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise BmcadError(f"a password needs at least {MIN_PASSWORD_LENGTH} characters")
    return generate_password_hash(password)


def _existing(transaction: Transaction, name: str) -> User:
    if user := accounts.get(transaction, name.lower()):
        return user
    raise BmcadError(f"there is no user {name!r}; `bmcad users list` names them")
