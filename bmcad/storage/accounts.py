"""The console's users, and their logins."""

import time
from dataclasses import asdict, dataclass

from sqlalchemy import delete, select

from bmcad.storage.store import Transaction
from bmcad.storage.tables import LoginRow, UserRow


@dataclass(frozen=True)
class User:
    name: str
    role: str
    password_hash: str


def get(transaction: Transaction, name: str) -> User | None:
    row = transaction.get(UserRow, name)
    return _from_row(row) if row else None


def every(transaction: Transaction) -> list[User]:
    return [_from_row(row) for row in transaction.scalars(select(UserRow).order_by(UserRow.name))]


def save(transaction: Transaction, user: User) -> None:
    """It also ends the user's logins."""
    transaction.execute(delete(LoginRow).filter_by(user_name=user.name))
    transaction.merge(UserRow(**asdict(user)))


def remove(transaction: Transaction, name: str) -> None:
    transaction.execute(delete(UserRow).filter_by(name=name))


def add_login(transaction: Transaction, name: str, token_hash: str, expires_at: float) -> None:
    transaction.execute(delete(LoginRow).where(LoginRow.expires_at < time.time()))
    transaction.add(LoginRow(token_hash=token_hash, user_name=name, expires_at=expires_at))


def logged_in(transaction: Transaction, token_hash: str) -> User | None:
    login = select(UserRow).join(LoginRow).where(LoginRow.token_hash == token_hash, LoginRow.expires_at > time.time())
    row = transaction.scalar(login)
    return _from_row(row) if row else None


def end_login(transaction: Transaction, token_hash: str) -> None:
    transaction.execute(delete(LoginRow).filter_by(token_hash=token_hash))


def _from_row(row: UserRow) -> User:
    return User(row.name, row.role, row.password_hash)
