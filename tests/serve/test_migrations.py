import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from evalbook.platform.columns import Model
from evalbook.platform.database import db
from evalbook.platform.discovery import modules_of


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_migrations_make_the_schema_that_the_models_describe(server_on, database):
    with server_on(database).app.app_context(), db.engine.connect() as connection:
        # A model may be one that only a job uses.
        modules_of("evalbook.jobs")
        assert compare_metadata(MigrationContext.configure(connection), Model.metadata) == []
