import sys

import numpy as np
import pytest

import domains
from abstraction import MDP, FactoredMDP, InputError, Term, abstract, solve
from abstraction.runtime.work import add_work
from abstraction.speedup import baselines
from mdp_transfer import compare


def by_scheme(*arguments, **options):
    return compare(*arguments, **options).set_index("scheme")


@pytest.mark.compiled
def test_the_section_5_world_shrinks_as_in_the_paper():
    table = by_scheme(domains.load("color-counter:d=50")).loc[["ground", "q_star", "a_star", "pi_star"]]
    assert table["states"].tolist() == [10_000, 200, 4, 2]
    assert table["loss"].tolist() == pytest.approx([0, 0, 0, 7.3684], abs=1e-4)
    assert table["features"].tolist()[1:] == [("X", "Y", "Color"), ("X", "Y"), ("X",)]
    assert (table["loss"] <= table["loss_bound"]).all()


@pytest.mark.compiled
def test_losses_on_taxi_match_a_dense_linear_solve():
    taxi = domains.load("gym:Taxi-v4", discount=0.95)
    table = by_scheme(taxi, ["model", "q_star", "pi_star", "homomorphism"], epsilon=[0, 5]).query("scheme != 'ground'")
    assert table.query("epsilon == 0")["states"].drop("pi_star").tolist() == [500, 301, 468]

    def worth(policy):
        rows = np.arange(500) * 6 + policy
        return np.linalg.solve(np.eye(500) - 0.95 * taxi.transitions[rows].toarray(), taxi.rewards.ravel()[rows])

    for scheme, row in table.iterrows():
        phi = abstract(taxi, scheme, row["epsilon"])
        gaps = worth(solve(taxi).policy) - worth(phi.lift(solve(phi.mdp)).policy)
        assert (row["loss"], row["start_loss"]) == pytest.approx((gaps.max(), taxi.start @ gaps), abs=1e-6)
    assert table["loss"].max() > 1


def test_q_star_is_shown_to_fail_at_discount_1():
    row = by_scheme(domains.load("gym:FrozenLake-v1,is_slippery=false", discount=1), "q_star").loc["q_star"]
    assert (row["states"], row["loss"]) == (7, pytest.approx(1))


def test_a_sweep_marks_the_rows_that_nothing_beats():
    loops = MDP(np.repeat(np.eye(3)[:, None], 2, axis=1), [[0, 0.1], [0.15, 0], [5, 0]], 0.5)
    table = compare(loops, ["q_star", "homomorphism"], epsilon=[0, 1, 100])
    assert table["states"].tolist() == [3, 3, 2, 1, 3]
    assert table["loss"].tolist() == pytest.approx([0, 0, 0.2, 0.2, 0])
    assert table["frontier"].tolist() == [True, True, False, True, True]


def test_a_users_own_scheme_gets_a_row():
    table = by_scheme(domains.load("color-counter:d=3"), {"only X": lambda mdp: mdp.features["X"]})
    assert (table.loc["only X", "states"], table.loc["only X", "loss"]) == (2, pytest.approx(7.3684, abs=1e-4))


def test_schemes_are_compared_on_a_model_too_large_to_list():
    table = by_scheme(domains.load("gridworld:size=3,distractors=100"), ["structure", "model"])
    assert table["states"].tolist() == [9 * 2**100, 9, 9]
    assert table["loss"].tolist() == [0, 0, 0]


def test_no_reward_is_tabulated_for_a_plan_that_would_be_too_large():
    """The parity of 13 bits says which action is legal, so a plan needs all their 8,192 combinations."""
    bits, asked = [f"bit {number}" for number in range(13)], []
    parity = [Term(bits, lambda *on, odd=odd: sum(on) % 2 == odd, [odd]) for odd in (0, 1)]
    prize = Term("x", lambda x: asked.append(len(x)) or x, [0])
    model = FactoredMDP(dict.fromkeys(bits, range(2)) | {"x": range(10**6)}, [0, 1], [], [prize], 0.9, available=parity)
    assert "upper bound" in by_scheme(model, ["q_star"]).loc["q_star", "status"]
    assert max(asked) < 10**6


def test_a_scheme_past_a_limit_keeps_its_row_and_says_why():
    table = compare(domains.load("color-counter:d=1000000"), ["model", "q_star"])
    assert table["loss"].isna().all()
    assert table["status"].str.contains("MDP_TRANSFER_MAX_").all()


def test_a_wanted_size_or_loss_is_met_past_enumeration_too():
    huge = domains.load("color-counter:d=1000000")
    small = compare(huge, ["q_star"], max_states=10).iloc[-1]
    assert (small["states"], small["features"], small["loss_bound"] < 1e-5) == (4, ("X", "Y"), True)
    rough = compare(huge, ["q_star"], max_loss=1000).iloc[-1]
    assert (rough["states"], rough["loss_bound"] <= 1000) == (1, True)


def test_rows_that_merge_nothing_have_the_ground_plan():
    table = compare(domains.load("random:states=30"), ["model", "q_pi"]).iloc[1:]
    assert (table["states"].tolist(), table["loss"].tolist(), table["plan_seconds"].nunique()) == ([30, 30], [0, 0], 1)


def test_a_misspelt_scheme_is_refused_before_any_work():
    with pytest.raises(InputError, match="Did you mean 'q_star'"):
        compare(domains.load("color-counter:d=1000000"), ["model", "qstar"])


def test_the_ground_row_is_not_charged_for_a_first_import(monkeypatch):
    def importing_solve(model):
        if "imported_by_the_first_solve" not in sys.modules:
            monkeypatch.setitem(sys.modules, "imported_by_the_first_solve", sys)
            add_work(seconds=1000)
        return solve(model)

    monkeypatch.setattr(baselines, "solve", importing_solve)
    monkeypatch.setattr(baselines, "_QUICK_SECONDS", 2000)
    assert compare(domains.load("nchain"), [])["plan_seconds"].item() < 1000


def test_past_enumeration_each_scheme_has_the_features_that_suffice():
    small, huge = (compare(domains.load(f"color-counter:d={d}")).set_index("scheme") for d in (4, 10**6))
    for scheme, size in {"model": 4 * 10**12, "q_star": 4 * 10**6, "a_star": 4, "pi_star": 2}.items():
        assert (huge.loc[scheme, "states"], huge.loc[scheme, "features"]) == (size, small.loc[scheme, "features"])
        assert "upper bound" in huge.loc[scheme, "status"]
        assert (huge.loc[scheme, "loss_bound"] < 1e-6) == (scheme != "pi_star")


def test_the_loss_from_the_start_can_be_the_criterion():
    # Three states that never meet, and only the first starts. One block serves it, but not the others.
    stay = [[[1, 0, 0]] * 2, [[0, 1, 0]] * 2, [[0, 0, 1]] * 2]
    mdp = MDP(stay, [[3, 0], [0, 1], [0, 1]], 0.5, start=0)
    worst, start = (compare(mdp, "q_star", max_loss=0.1, from_start=flag).iloc[-1] for flag in (False, True))
    assert (worst["states"], start["states"], start["start_loss"], start["frontier"]) == (2, 1, 0, True)
    assert start["loss"] == pytest.approx(2)
