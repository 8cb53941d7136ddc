import pytest

from tests.support.lake_rows import new_lake


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")
