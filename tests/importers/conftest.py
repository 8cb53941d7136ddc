import pytest

from tests.support.lake_rows import new_lake


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "it's a\u3000[lake]")


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / "drop" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
