"""Connections to SQLite and PostgreSQL, and their failures as plain errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from unknot._addresses import is_url, with_password
from unknot._errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

# A server that has gone silent must fail the run, and not hold up every later one.
_PATIENCE = {"connect_timeout": "20", "keepalives_idle": "60", "keepalives_interval": "10"}
_FORMS = "sqlite:///logs.db#table or postgresql://user@host/database#table"


def require_extra(purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f"{purpose} needs an extra: pip install 'unknot[service]'.")


@contextmanager
def transaction(name: str, *, has_table: bool) -> Iterator["Connection"]:
    """All of the block's changes, or none. ``name`` is a path, or from `without_password`."""
    require_extra(name, "sqlalchemy", *["psycopg"] * bool(re.match(r"postgres\S*://", name)))
    import sqlalchemy

    address = with_password(name).rpartition("#")[0] if has_table else with_password(name)
    url = _parsed(name, address)
    if url.drivername == "sqlite" and has_table and not Path(url.database or "").is_file():
        raise InputError(
            f"{name}: {url.database} does not exist. An absolute path takes four slashes."
        )
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            yield connection
    except sqlalchemy.exc.SQLAlchemyError as error:
        # The driver's own first line. SQLAlchemy's message would quote the statement's values.
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name}: {cause}. Nothing was changed. Check the database, and run the command again."
        ) from None


def _parsed(name: str, address: str) -> "URL":
    import sqlalchemy

    if not is_url(address) and not address.startswith("sqlite:"):
        return sqlalchemy.URL.create("sqlite", database=address)
    try:
        url = sqlalchemy.make_url(address)
    except (ValueError, sqlalchemy.exc.ArgumentError):
        url = None
    # After a bare @, the rest of a password would be taken for the host, and be named in errors.
    is_cut = url and url.password and address.count("@") > 1 + (url.username or "").count("@")
    if url is None or is_cut or not (url.host or url.database):
        raise InputError(
            f"{name} is not a database's URL. Write {_FORMS}, with %40 for an @ in a password."
        )
    if (kind := url.get_backend_name()) == "sqlite":
        return url.set(drivername=kind)
    if kind not in ("postgres", "postgresql"):
        raise InputError(f"{name}: only SQLite and PostgreSQL can be reached. Write {_FORMS}.")
    return url.set(drivername="postgresql+psycopg", query=_PATIENCE | dict(url.query))
