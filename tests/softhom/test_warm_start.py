import pytest

import softhom
from abstraction import InputError
from benchmarks.models import counter


@pytest.mark.parametrize("learning", [False, pytest.param(True, marks=pytest.mark.compiled)])
def test_an_exact_map_saves_work(learning):
    table = softhom.speedup(counter(3), lambda seed: counter(6 + seed % 2), trials=2, learning=learning)
    whole, alone = table.set_index("scheme").loc[["fit and warm start", "warm start alone"]].itertuples()
    assert alone.work_speedup > 2
    assert alone.miss_rate == 0
    assert whole.seconds > alone.seconds
    assert whole.ground_work == alone.ground_work
    assert learning or whole.work > alone.work


def test_tasks_must_be_models_or_families():
    with pytest.raises(InputError, match="Give a model"):
        softhom.speedup("counter")
