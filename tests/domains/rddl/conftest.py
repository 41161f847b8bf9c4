import pytest

from domains import rddl


@pytest.fixture
def write(tmp_path):
    """Write a small problem into one file, and give its path."""

    def write(fluents, cpfs, reward="0", sections="", types="", instance="", horizon=1):
        path = tmp_path / "small.rddl"
        path.write_text(f"""domain small {{
            types {{ {types} }};
            pvariables {{ {fluents} }};
            cpfs {{ {cpfs} }};
            reward = {reward};
            {sections}
        }}
        instance one {{ domain = small; {instance} horizon = {horizon}; discount = 1.0; }}
        """)
        return path

    return write


@pytest.fixture
def build(write):
    return lambda *parts, **named: rddl.load(write(*parts, **named))
