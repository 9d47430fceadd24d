"""Commands for the console's accounts."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from bmcad.cli.common import ConfigFile, opened, table

app = typer.Typer(help="Manage the console's accounts.", no_args_is_help=True)


class Role(StrEnum):
    READER = "reader"
    ADMIN = "admin"


@app.command()
def add(name: str, config: ConfigFile, role: Annotated[Role, typer.Option()] = Role.READER) -> None:
    """Make an account, or set its role and password. The password is asked for, or read from standard input."""
    from bmcad.admin.users import set_user

    with opened(config) as (store, _):
        asked = sys.stdin.isatty()
        password = (
            typer.prompt("Password", hide_input=True, confirmation_prompt=True) if asked else sys.stdin.readline()
        )
        set_user(store, name, role.value, password.rstrip("\r\n"))
    print(f"{name} can log in, as {role}.")


@app.command()
def remove(name: str, config: ConfigFile) -> None:
    """Remove an account, and end its sessions."""
    from bmcad.admin.users import remove_user

    with opened(config) as (store, _):
        remove_user(store, name)
    print(f"Removed {name}.")


@app.command("list")
def show(config: ConfigFile) -> None:
    """List the accounts."""
    from bmcad.admin.users import list_users

    with opened(config) as (store, _):
        table(["Name", "Role"], ((user.name, user.role) for user in list_users(store)))
