"""Run by Alembic on the connection that evalbook.platform.migrate hands it."""

from alembic import context

from evalbook.platform.columns import Model

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Model.metadata, render_as_batch=True
)
context.run_migrations()
