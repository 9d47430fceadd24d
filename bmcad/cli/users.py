"""Commands for the console's accounts."""

import sys
from typing import Annotated

import typer

from bmcad.cli.common import ConfigFile, opened, operator, table
from bmcad.errors import BmcadError
from bmcad.storage.states import UserRole

app = typer.Typer(help="Manage the console's accounts.", no_args_is_help=True)


def _password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().rstrip("\r\n")


@app.command()
def add(
    name: str,
    config: ConfigFile,
    role: Annotated[UserRole | None, typer.Option(help="A new account needs one; an old one keeps its own.")] = None,
) -> None:
    """Make an account, or set its role and password. The password is asked for, or read from standard input."""
    from bmcad.admin import users

    with opened(config) as (store, _):
        if users.user_named(store, name):
            user = users.change_user(store, name, operator(), role, _password())
            print(f"{user.name} had an account already, and can log in with the new password, as {user.role}.")
        elif role:
            users.add_user(store, name, role, _password(), operator())
            print(f"{name} can log in, as {role}.")
        else:
            raise BmcadError(f"there is no user {name!r}; to make one, add --role reader or --role admin")


@app.command()
def reset(name: str, config: ConfigFile) -> None:
    """Give an account a new password, which lifts its lock and ends its sessions. Its role stays."""
    from bmcad.admin.users import change_user

    with opened(config) as (store, _):
        user = change_user(store, name, operator(), password=_password())
    print(f"{user.name} can log in with the new password, as {user.role}.")


@app.command()
def remove(name: str, config: ConfigFile) -> None:
    """Remove an account, and end its sessions."""
    from bmcad.admin.users import remove_user

    with opened(config) as (store, _):
        remove_user(store, name, operator())
    print(f"Removed {name}.")


@app.command("list")
def show(config: ConfigFile) -> None:
    """List the accounts."""
    from bmcad.admin.users import list_users

    with opened(config) as (store, _):
        table(["Name", "Role"], ((user.name, user.role) for user in list_users(store)))
