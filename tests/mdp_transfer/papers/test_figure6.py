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


def test_each_method_may_have_its_own_samples():
    apart = figure6(1, 100, methods={"no transfer": [300], "online": [100]}, source_samples=None)
    alone = figure6(1, 100, [100], methods=["online"], source_samples=None)
    assert apart[["method", "samples"]][:2].to_numpy().tolist() == [["no transfer", 300], ["online", 100]]
    assert apart["mean"][1] == alone["mean"][0]
