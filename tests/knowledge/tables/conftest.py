from itertools import count

import pytest

from stilts.knowledge.tables.loading import load_table
from stilts.knowledge.tables.query import run_query
from stilts.knowledge.tables.table import Options


@pytest.fixture(scope="session")
def ask(tmp_path_factory):
    """Runs a query on a new file that holds `content`: text, bytes or a workbook."""
    folder, numbers = tmp_path_factory.mktemp("tables"), count()

    def ask(content, sql="SELECT * FROM data", suffix=".csv", **options):
        path = folder / f"{next(numbers)}{suffix}"
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            content.save(path := path.with_suffix(".xlsx"))
        return run_query(load_table(path, path.name, Options(**options)), sql)

    return ask
