import subprocess
import sys

import pytest

import abstraction
import abstraction.speedup
import domains


@pytest.mark.parametrize("root", [abstraction, abstraction.speedup, domains])
def test_a_root_gives_and_lists_every_name_that_it_offers(root):
    assert all(hasattr(root, name) and name in dir(root) for name in root.__all__)
    assert not any(hasattr(root, name) for name in ("nothing", "no.thing", "Estimate", "WORLDS", "__wrapped__"))


def test_a_module_is_imported_only_when_it_is_used():
    program = """if True:
        import sys, abstraction, domains
        assert not {"abstraction.factored", "abstraction.learning", "domains.worlds"} & set(sys.modules)
        assert abstraction.Rule is sys.modules["abstraction.factored"].Rule
        assert "abstraction.learning" not in sys.modules
        assert abstraction.learning.q_learning is abstraction.q_learning
        assert domains.worlds.taxi().n_states == 500
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_pandas_is_imported_when_a_table_is_first_read():
    program = """if True:
        import sys, abstraction
        mdp = abstraction.MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 0.5, actions=["go"])
        assert abstraction.solve(mdp).v[0] > 0.99 and mdp.feature_names == ("state",)
        assert "pandas" not in sys.modules
        table = mdp.features
        assert table.equals(sys.modules["pandas"].DataFrame({"state": [0, 1]}))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
