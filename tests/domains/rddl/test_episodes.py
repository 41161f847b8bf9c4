"""When an episode is over, how far a counter can go, and what is refused rather than rounded or dropped."""

import pickle

import pytest

import domains
from abstraction import InputError, SizeLimitError, solve
from domains import rddl
from tests.domains.rddl.against_simulator import Simulator, largest_deviation
from tests.domains.rddl.test_language import COLOR, HUE, A, N, X, Y, value


@pytest.mark.parametrize(
    ("parts", "earned"),
    [
        ((X, "x' = true;", "1", "state-invariants { ~x; };"), 1),
        ((X, "x' = Bernoulli(0.5);", "1", "state-invariants { ~x; };"), 2 - 1 / 32),
        ((N, "n' = n + 2;", "1 + n", "state-invariants { n <= 3; };"), 4),
        ((N + A, "n' = n + a;", "1 + a", "state-invariants { n < 3; };"), 9),
        ((N, "n' = pow[n + 1, 2];", "n", "state-invariants { n >= 0; n <= 9; };"), 5),
        ((N + X, "n' = n + 1; x' = Bernoulli(n / 2);", "x", "state-invariants { n <= 2; };"), 0.5),
        ((X, "x' = true;", "1", "state-invariants { ~x; }; state-invariants { true; };"), 1),
    ],
)
def test_a_step_that_breaks_an_invariant_pays_and_is_the_last(build, parts, earned):
    assert value(build(*parts, horizon=6)) == pytest.approx(earned)


def test_an_older_constraint_on_the_state_is_an_invariant(build):
    assert value(build(X, "x' = true;", "1", "state-action-constraints { ~x; };", horizon=6)) == pytest.approx(1)


def test_a_precondition_on_the_state_alone_holds_after_the_start_too(build):
    with pytest.raises(InputError, match="no legal action where x=True"):
        value(build(X + A, "x' = true;", "1", "action-preconditions { ~x; };", horizon=6))


def test_an_invariant_that_cannot_fail_makes_no_fluent_matter(build):
    model = build(N + X, "n' = mod[n + 1, 3]; x' = ~x;", "x", "state-invariants { n <= 2; };")
    assert model.structure() == ("x",)


@pytest.mark.compiled
def test_the_plan_for_sidewalk_earns_its_value_in_the_simulator():
    model, simulator = rddl.load("Sidewalk_rddlsim/1"), Simulator("Sidewalk_rddlsim/1", 0)
    best, state, earned = solve(model), simulator.reset(), 0.0
    for step in range(model.horizon):
        state, reward, done = simulator.step(model.actions[best.act(state, model.horizon - step)[0]])
        earned += model.discount**step * reward
        if done:
            break
    assert earned == pytest.approx(best.start_value)
    assert earned > 1


def test_the_comparison_notices_an_episode_that_goes_on(write, tmp_path):
    strict = write(X + A, "x' = Bernoulli(0.5);", "1", "state-invariants { ~x; };", horizon=6)
    (lax := tmp_path / "lax.rddl").write_text(strict.read_text().replace("~x;", "true;"))
    assert largest_deviation(rddl.load(strict), strict, 30) < 4.5 < largest_deviation(rddl.load(lax), strict, 30)


@pytest.mark.parametrize(
    ("cpf", "earned"), [("n + 1", 15), ("n - 1 - a", -15), ("2 * n + Bernoulli(0.5)", 28.5), ("n + 3 * a - 1", 30)]
)
def test_the_horizon_bounds_a_counter(build, cpf, earned):
    assert value(build(N + A, f"n' = {cpf};", "n", horizon=6)) == pytest.approx(earned)


def test_such_a_counter_cannot_be_run_for_longer(write):
    path = write(N, "n' = n + 1;", "n", horizon=6)
    assert value(domains.load(path, horizon=4, discount=1)) == pytest.approx(6)
    model = pickle.loads(pickle.dumps(rddl.load(path)))
    for changes in {"horizon": 7}, {"horizon": None}, {"start": {"n": 3}}:
        with pytest.raises(InputError, match="in the instance file"):
            model.replace(**changes)


@pytest.mark.parametrize(
    ("cpf", "values"),
    [
        ("if (n + 1 <= TOP) then n + 1 else n", range(4)),
        ("if (TOP - n > 0) then n + 1 else 0", range(4)),
        ("if (2 * n + 1 > 300 * TOP) then n else n + 1", range(451)),
        ("if (n + a <= TOP) then n + a else n", range(4)),
        ("if (abs[n - 1] <= TOP) then n - 1 else n", range(-3, 1)),
    ],
)
def test_guards_bound_a_counter_without_a_horizon(build, cpf, values):
    model = build(N + A + "TOP : { non-fluent, int, default = 3 };", f"n' = {cpf};", horizon="pos-inf")
    assert list(model.features["n"]) == model.states()["n"].tolist() == list(values)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ((X, "x' = ~x;", "1", "termination { x'; };"), "termination block, the next-state fluent x'"),
        ((X, "x' = ~x;", "1", "state-invariants { ~x'; };"), "invariants, the next-state fluent x'"),
        ((X + A, "x' = a;", "1", "action-preconditions { x'; };"), "constraints, the next-state fluent x'"),
        ((X + A, "x' = a;", "1", "state-invariants { ~a; };"), "reads an action fluent"),
        ((HUE, "hue' = hue;", "switch (hue) { case @red : 1, case @red : 2, default : 0 }"), "case @red twice"),
        ((HUE, "hue' = hue;", "switch (hue) { case @red : 1, default : 2, default : 0 }"), "default twice"),
        ((HUE, "hue' = hue;", "switch (hue) { case @big : 1, default : 0 }"), "@big, which is of another type"),
        ((HUE, "hue' = @big;"), "not of the type color"),
        ((N, "n' = 2.5;"), "2.5, which is not of the type int"),
        ((N.replace("0", "2.5"), "n' = n;"), "2.5"),
        ((N + "K : { non-fluent, int, default = 2.5 };", "n' = n;", "K"), "2.5"),
        ((N + "k : { interm-fluent, int };", "k = n / 2; n' = n;", "k"), "not of the type int; use floor"),
        ((X + Y, "x' = x + y; y' = y;"), "not of the type bool"),
        ((X + "k : { action-fluent, bool };", "x' = x;"), "default|unexpected"),
        ((X + "K : { non-fluent, real };", "x' = x;", "K"), "K"),
        (("x : { state-fluent, bool };", "x' = x;"), "<x>|unexpected"),
        ((X, "x' = x;", "1; reward = 2"), "reward twice"),
    ],
)
def test_nothing_is_rounded_or_dropped(build, parts, words):
    with pytest.raises(InputError, match=words):
        build(*parts, types=COLOR + "size : {@big, @small};")


def test_a_fraction_in_the_instance_is_refused(build):
    for section in "init-state { n = 2.5; };", "non-fluents { K = 2.5; };":
        with pytest.raises(InputError, match=r"2\.5"):
            build(N + "K : { non-fluent, int, default = 2 };", "n' = n;", "K", instance=section)


@pytest.mark.parametrize(("choice", "earned"), [("non-fluents = low;", 1), ("non-fluents = high;", 7), ("", None)])
def test_the_instance_chooses_among_non_fluents_blocks(write, choice, earned):
    path = write(X + "K : { non-fluent, int, default = 0 };", "x' = x;", "K", instance=choice)
    blocks = [
        f"non-fluents {name} {{ domain = small; non-fluents {{ K = {k}; }}; }}" for name, k in [("low", 1), ("high", 7)]
    ]
    path.write_text(blocks[0] + path.read_text() + blocks[1])
    if earned:
        assert value(rddl.load(path)) == earned
    else:
        with pytest.raises(InputError, match="several non-fluents blocks"):
            rddl.load(path)


def test_repeated_lists_add_up(build):
    model = build(X + Y, "x' = x; y' = y;", "x + 2 * y", instance="init-state { x; }; init-state { y; };")
    assert value(model) == pytest.approx(3)


def test_too_many_state_fluents_are_refused_before_grounding(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATE_FLUENTS", "9")
    with pytest.raises(SizeLimitError, match="10 state fluents"):
        rddl.load("SysAdmin_MDP_ippc2011/1")
