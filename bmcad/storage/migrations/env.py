"""Alembic's entry point. The store hands it a connection that is already in a transaction."""

from alembic import context

from bmcad.storage.tables import Table

context.configure(context.config.attributes["connection"], target_metadata=Table.metadata, render_as_batch=True)
context.run_migrations()
