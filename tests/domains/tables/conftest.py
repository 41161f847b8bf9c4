import pytest


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes a file in the working folder, from lines with ` | ` between them."""
    monkeypatch.chdir(tmp_path)

    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.replace(" | ", "\n").encode() + b"\n")
        return name

    return save
