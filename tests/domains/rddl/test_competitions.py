from pathlib import Path

import pytest

import domains
import gata
from abstraction import SizeLimitError, abstract, check, evaluate, solve
from abstraction.factored.enumeration.batch import Batch
from domains import rddl
from mdp_transfer import compare
from tests.domains.rddl.against_simulator import largest_deviation

LAMPS = Path(__file__).with_name("lamps")


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("name", "bits", "reachable", "model_blocks", "homomorphism_blocks", "start_value"),
    [
        ("Navigation_MDP_ippc2011/1", 12, 13, 13, 13, -9.566935),
        ("Navigation_MDP_ippc2011/10", 100, 101, 101, 101, -36.929775),
        ("CrossingTraffic_MDP_ippc2011/3", 32, 4312, 201, 201, -6.040816),
        ("Elevators_MDP_ippc2011/1", 13, 144, 128, 59, -44.054137),
        ("SysAdmin_MDP_ippc2011/1", 10, 1024, 1024, 768, 342.680464),
        ("TriangleTireworld_MDP_ippc2014/3", 33, 2740, 73, 73, 85.865512),
    ],
)
def test_known_answers(name, bits, reachable, model_blocks, homomorphism_blocks, start_value):
    model = domains.load(f"rddl:{name}")
    assert (model.n_states, model.listed().n_states) == (2**bits, reachable)
    assert solve(model).start_value == pytest.approx(start_value, abs=1e-6)
    assert abstract(model, "model").n_states == model_blocks
    assert abstract(model, "homomorphism").n_states == homomorphism_blocks


@pytest.mark.compiled
def test_academic_advising_does_without_five_fluents():
    model = rddl.load("AcademicAdvising_MDP_ippc2014/1")
    assert (model.n_states, model.listed().n_states) == (2**20, 59_049)
    assert solve(model).start_value == pytest.approx(-41.136364, abs=1e-6)
    assert [model.groups[name] for name in model.feature_names if name not in model.structure()] == ["passed"] * 5
    assert abstract(model, "structure").n_states == 7776


def test_which_fluents_matter_differs_by_instance():
    kept = [rddl.load(f"AcademicAdvising_MDP_ippc2014/{number}").structure() for number in (1, 3)]
    assert ["passed(CS21)" in names for names in kept] == [True, False]
    kept = [rddl.load(f"AcademicAdvising_ippc2018/{number}").structure() for number in (1, 2, 3, 5)]
    assert [any(name.startswith("taken") for name in names) for names in kept] == [False, False, False, True]


def test_an_instance_too_large_to_solve_says_what_can_be_done():
    with pytest.raises(SizeLimitError, match=r"50 features and 51 actions.*sampled"):
        solve(rddl.load("SysAdmin_MDP_ippc2011/10"))


@pytest.mark.compiled
def test_an_instance_a_little_past_the_limit_is_refused_before_much_of_its_table_is_written(monkeypatch):
    written, successors = [], Batch.successors

    def counted(batch):
        for keys, probabilities in successors(batch):
            written.append(len(keys))
            yield keys, probabilities

    monkeypatch.setattr(Batch, "successors", counted)
    with pytest.raises(SizeLimitError, match=r"found so far.*MDP_TRANSFER_MAX_TRANSITIONS"):
        solve(rddl.load("Wildfire_MDP_ippc2014/4"))
    assert sum(written) < 20_000_000  # Breadth first, it takes over 100 million.


@pytest.mark.parametrize(
    "source",
    [LAMPS / "two.rddl", "Elevators_MDP_ippc2011/2", "Tamarisk_MDP_ippc2014/1", "WildlifePreserve_ippc2018/1"],
    ids=["lamps", "elevators", "tamarisk", "wildlife"],
)
def test_steps_agree_with_the_simulator(source):
    assert largest_deviation(rddl.load(source), source, 100) < 4.5


def test_the_comparison_notices_a_wrong_chance(tmp_path):
    text = (LAMPS / "domain.rddl").read_text().replace("Bernoulli(0.5)", "Bernoulli(0.25)")
    (tmp_path / "wrong.rddl").write_text(text)
    assert largest_deviation(rddl.load(tmp_path / "wrong.rddl", LAMPS / "two.rddl"), LAMPS / "two.rddl", 100) > 4.5


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("name", "method", "start_value"),
    [
        ("CrossingTraffic_MDP_ippc2011/5", "auto", -6.936511),
        ("CrossingTraffic_MDP_ippc2011/7", "search", -8.307309),
        ("CrossingTraffic_MDP_ippc2011/10", "search", -11.826736),
        ("TriangleTireworld_MDP_ippc2014/5", "auto", 76.418370),
    ],
)
def test_values_without_the_ground_states(name, method, start_value):
    model = rddl.load(name)
    best = solve(model, method=method)
    assert best.start_value == pytest.approx(start_value, abs=1e-6)
    assert best.details()["states"] < 6000
    low, high = evaluate(model, best, episodes=300).interval
    assert abs(start_value - (low + high) / 2) < high - low


@pytest.mark.compiled
def test_the_classes_of_a_model_that_cannot_be_enumerated():
    table = compare(rddl.load("TriangleTireworld_MDP_ippc2014/10"), ["model", "q_star", "a_star", "pi_star"])
    assert table["states"].tolist()[1:] == [346, 323, 284, 183]
    assert (table["features"].map(len) == 135).all()  # One member of a block cannot show that fewer would do.


@pytest.mark.compiled
def test_gata_plans_on_a_model_that_cannot_be_enumerated():
    source, target = (rddl.load(f"TriangleTireworld_MDP_ippc2014/{number}") for number in (1, 10))
    assert gata.fit([source], "q_star").solve(target).start_value == pytest.approx(-7.314853, abs=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize(
    "source",
    [LAMPS / "three.rddl", "CrossingTraffic_MDP_ippc2011/3", "Blackjack_arcade", "TSP_or", "TowerOfHanoi_arcade"],
)
def test_the_reduction_is_a_bisimulation(source):
    model = rddl.load(source)
    assert check(model, model.reduced().labels, "model")
