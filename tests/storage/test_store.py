import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from bmcad.errors import BmcadError
from bmcad.storage import store as store_module
from bmcad.storage.store import Store
from bmcad.storage.tables import Table


def test_the_migrations_build_the_tables_that_the_code_expects(store):
    with store.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []


def test_a_store_from_a_newer_release_is_refused(store):
    with store.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BmcadError, match="newer bmcad"):
        Store(store.folder, create=True)


def test_an_older_store_is_backed_up_and_migrated(store, tmp_path, monkeypatch):
    later = shutil.copytree(store_module.MIGRATIONS, tmp_path / "migrations")
    head = max(later.glob("versions/0*.py")).name[:4]
    step = "def upgrade():\n    op.execute('CREATE TABLE later (x)')\n"
    (later / "versions/9000_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{head}'\n{step}"
    )
    monkeypatch.setattr(store_module, "MIGRATIONS", later)
    with pytest.raises(BmcadError, match="older bmcad"):
        Store(store.folder)
    with Store(store.folder, create=True).read() as session:
        assert session.scalar(text("SELECT count(*) FROM later")) == 0
    assert (store.folder / f"before-migration-{head}.sqlite").stat().st_size > 0
