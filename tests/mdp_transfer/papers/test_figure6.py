import pytest

from abstraction import InputError
from mdp_transfer.papers.figure6 import figure6


@pytest.mark.compiled
def test_transfer_beats_learning_from_scratch():
    table = figure6(3, 5000, [2000]).set_index("method")
    assert list(table.index) == ["batch", "online", "no transfer", "random", "chase"]
    assert table.loc["batch", "share"] > 0.9 > table.loc["no transfer", "share"] > table.loc["random", "share"]
    assert (table["lower_quartile"] < table["upper_quartile"]).any()
    assert table["median"].between(table["lower_quartile"], table["upper_quartile"]).all()


def test_an_unknown_method():
    with pytest.raises(InputError, match="Did you mean 'batch'"):
        figure6(methods=["bach"])
