"""Every verb with every kind of model, result, scheme and method. All the kinds of model hold the same street."""

import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest

import domains
import gata
import mdp_transfer
import softhom
from abstraction import (
    SCHEMES,
    Abstraction,
    FactoredMDP,
    InputError,
    Policy,
    Rule,
    Scheme,
    SizeLimitError,
    Term,
    abstract,
    backup,
    check,
    distances,
    evaluate,
    fixed_point,
    loss_bound,
    policy_search,
    precise,
    project,
    q_learning,
    register_scheme,
    solve,
    true_loss,
)
from abstraction.schemes import registry
from mdp_transfer import compare, export, load, plots, save, speedup, transfer
from mdp_transfer.pipeline import methods
from tests.toys import ByValue, CommonestAction, Street, always_switch, by_value

pytestmark = pytest.mark.compiled
BEST = 5 * 0.9**3 / (1 - 0.9**4)


def factored(coins=0, **options):
    features = {"house": range(4), "lamp": range(2)} | {f"coin{n}": range(2) for n in range(coins)}
    rules = [Rule("house", "house", lambda h: (h + 1) % 4, "walk"), Rule("lamp", "lamp", lambda on: 1 - on, "switch")]
    rules += [Rule(f"coin{n}", [], {0: 0.5, 1: 0.5}) for n in range(coins)]
    pay = [Term("house", lambda h: 5 * (h == 3), "walk"), Term("lamp", lambda on: -1 - on, "switch")]
    return FactoredMDP(features, Street.actions, rules, pay, 0.9, start={"house": 0, "lamp": 0}, **options)


def simulated():
    env = domains.as_env(Street().listed())

    def restore(state):
        env.reset(options={"state": state})

    class Watched:
        action_space = env.action_space

        def reset(self, seed=None):
            self.state = env.reset()[0]

        def step(self, action):
            restore(self.state)
            self.state, *rest = env.step(action)
            return None, *rest

    def read(watched):
        return divmod(watched.state, 2)

    def write(watched, state):
        watched.state = 2 * state[0] + state[1]

    return domains.from_simulator(Watched(), read, write, 0.9, features=["house", "lamp"], actions=Street.actions)


def far(f):
    return {"far": f["house"] >= 2}


MODELS = {
    "table": lambda: Street().listed(),
    "factored": factored,
    "with distractors": lambda: factored(coins=2),
    "reachable only": lambda: factored(coins=2, reachable_only=True),
    "derived table": lambda: Street().listed().with_features(far),
    "derived factored": lambda: factored(coins=2).with_features(far),
    "simulator": cache(simulated),
    "own": Street,
    "own, derived": lambda: Street().with_features(far),
}


def lifted(phi):
    return phi.lift(solve(phi.mdp))


def composed(model):
    outer = project(model, ["house"])
    return outer.compose(abstract(outer.mdp, "pi_star"))


RESULTS = {
    "solution": solve,
    "precise": precise,
    "evaluation": lambda model: evaluate(model, np.ones(model.n_listed, int)),
    "stochastic": lambda model: evaluate(model, np.full((model.n_listed, 2), 0.5)),
    "labels": lambda model: lifted(Abstraction(model, np.zeros(model.n_listed, int))),
    "homomorphism": lambda model: lifted(abstract(model, "homomorphism")),
    "projection": lambda model: lifted(project(model, ["lamp"])),
    "composition": lambda model: lifted(composed(model)),
    "plan": lambda model: gata.fit(model, "a_star").solve(model),
    "tree of features": lambda model: gata.fit(model, "q_star", tree=True).solve(model),
    "tree of actions": lambda model: gata.fit(model, "pi_star", tree=True).solve(model),
    "learned": lambda model: q_learning(model, ["house"], steps=300),
    "limit": lambda model: fixed_point(model, ["house"]),
    "searched": lambda model: policy_search(model, ["lamp"]),
    "soft map": lambda model: softhom.least_squares(model, Street(2)),
    "transfer": lambda model: transfer([Street(3)], model),
    "own": lambda model: Policy(model, lambda states: states["lamp"], ["lamp"]),
}
ALL_SCHEMES = {name: name for name in SCHEMES} | {"function": by_value, "own": ByValue()}
METHODS = {name: name for name in ("gata", "soft", "gata+soft")} | {"function": always_switch, "own": CommonestAction()}


def each(name, kinds):
    return pytest.mark.parametrize(name, kinds.values(), ids=kinds)


def earned(table, result):
    """The policy's values, by one dense linear solve."""
    mixed = result.probabilities
    choices = np.eye(2)[result.act(table.features)] if mixed is None else mixed
    moves = np.einsum("sa,sat->st", choices, table.transitions.toarray().reshape(table.n_states, 2, -1))
    return np.linalg.solve(np.eye(table.n_states) - 0.9 * moves, (choices * table.rewards).sum(axis=1))


@each("make", MODELS)
def test_the_verbs_of_a_model(make):
    model = pickle.loads(pickle.dumps(make()))
    best = precise(model)
    assert solve(model).start_value == pytest.approx(BEST) == best.start_value
    assert backup(model, best.v) == pytest.approx(best.q)
    assert set(model.structure()) - {"far"} == {"house", "lamp"}
    assert distances(model).max() > 0
    step = model.step(model.sample_start(3, seed=0), "walk", seed=0)
    assert model.states(step.states)["house"].tolist() == [1, 1, 1]
    assert model.legal(step.states).all()
    assert len(model.to_frame()) >= 16


@each("make_result", RESULTS)
@each("make", MODELS)
def test_the_verbs_of_a_result(make, make_result, tmp_path):
    model = make()
    result, table = make_result(model), model.listed()
    values = earned(table, result)
    gaps = solve(table, 1e-10).v - values
    assert result.start_value == pytest.approx(table.start @ values, abs=1e-5)
    assert evaluate(model, result).v == pytest.approx(values, abs=1e-5)
    assert true_loss(model, result) == pytest.approx((gaps.max(), table.start @ gaps), abs=1e-5)
    assert gaps.max() - 1e-6 <= min(result.loss_bound, loss_bound(model, result)) < np.inf
    sample = evaluate(model, result, episodes=50)
    assert abs(sample.start_value - table.start @ values) <= np.ptp(sample.interval)
    assert result.policy.tolist() == result.act(np.arange(table.n_states)).tolist()
    assert result.q.shape == (table.n_states, 2)
    if result.probabilities is None and not any("coin" in name for name in result.features):
        needed = table.features[["house", "lamp"]].assign(weather="fine")
        assert result.act(needed).tolist() == result.policy.tolist()
    export(result, tmp_path / "policy.csv")
    assert len((tmp_path / "policy.csv").read_text().splitlines()) == table.n_states + 1
    assert q_learning(model, steps=0, initial=result).block_q.shape == (table.n_states, 2)
    assert "<table" in result._repr_html_()


@each("make_result", RESULTS)
def test_a_result_is_drawn_and_is_not_saved(make_result, tmp_path):
    model = factored(coins=1)
    result = make_result(model)
    assert plots.grid(model, policy=result).images
    plt.close("all")
    if hasattr(result, "to_parts"):
        save(result, tmp_path / "map.npz")
        assert load(tmp_path / "map.npz").start_value == pytest.approx(result.start_value)
    else:
        with pytest.raises(InputError, match="`export` writes a policy"):
            save(result, tmp_path / "result.npz")


@each("scheme", ALL_SCHEMES)
@each("make", MODELS)
def test_the_verbs_of_a_scheme(make, scheme, tmp_path):
    model = make()
    phi = abstract(model, scheme, solution=precise(model))
    assert check(model, phi, scheme)
    assert phi.blocks(model.states()).tolist() == phi.labels.tolist()
    assert phi.blocking_features() == ()
    assert set(lifted(phi).suspects) <= set(model.feature_names)
    assert lifted(phi).start_value == pytest.approx(BEST)
    assert compare(model, [scheme])[["states", "loss", "status"]].iloc[1].tolist() == [phi.n_states, 0, "ok"]
    save(phi, tmp_path / "blocks.npz")
    again = load(tmp_path / "blocks.npz")
    assert again.labels.tolist() == phi.labels.tolist()
    assert q_learning(model, phi, steps=10).block_q.shape == (phi.n_states, 2)
    assert transfer([model], model, scheme, method="gata").start_value == pytest.approx(BEST)
    assert gata.speedup(lambda _: model, schemes=[scheme], m=1, trials=1)["miss_rate"].iloc[0] == 0


@each("method", METHODS)
@each("make", MODELS)
def test_the_verbs_of_a_method(make, method):
    model = make()
    found = transfer([model], model, method=method)
    is_good = method is not always_switch  # The control: a method that learns nothing from its sources.
    assert (found.start_value == pytest.approx(BEST)) == is_good
    assert found.stages["start_loss"].max() == pytest.approx(BEST - found.start_value, abs=1e-5)
    table = speedup(lambda _: model, methods=[method], m=1, trials=1)
    assert table["miss_rate"].iloc[0] == 1 - is_good
    assert speedup(lambda _: model, methods=[method], m=1, trials=1, learning=True, budget=20_000)["work"].iloc[0] >= 0


def test_registered_names_stand_for_a_scheme_and_a_method(monkeypatch):
    class Coarse(Scheme):
        name = "coarse"

        def blocks(self, problem, epsilon):
            return np.zeros(problem.mdp.n_states)

    monkeypatch.setitem(registry._registered, "coarse", None)
    monkeypatch.setitem(methods.METHODS, "CommonestAction", None)
    register_scheme(Coarse())
    mdp_transfer.register_method(CommonestAction())
    row = compare(Street(), ["coarse"]).iloc[1]
    assert row["states"] == 1
    assert np.isnan(row["epsilon_bound"])  # It has no theorem, so it promises nothing.
    assert gata.fit(Street(), "coarse").features == ()
    assert transfer(Street(3), Street(6), method="CommonestAction").policy.tolist() == [0] * 12
    with pytest.raises(InputError, match="give yours another"):
        register_scheme(type("Mine", (Coarse,), {"name": "q_star"})())


def test_an_argument_that_cannot_be_used_is_refused():
    with pytest.raises(InputError, match="parameter of that name"):
        compare(Street(), [by_value], epsilon=0.1)
    with pytest.raises(InputError, match="takes no `scheme`"):
        transfer(Street(), Street(), "a_star", method="soft")
    with pytest.raises(InputError, match=r"such as Policy\(target, rule\)"):
        transfer(Street(), Street(), method=lambda sources, target: [0] * 8)
    with pytest.raises(InputError, match="FactoredMDP"):
        plots.dependency_graph(Street())


def test_epsilon_reaches_a_function_that_takes_it():
    def by_bins(mdp, epsilon):
        return solve(mdp).v // epsilon

    assert compare(Street(), [by_bins], epsilon=[0.01, 100])["states"].tolist() == [8, 4, 1]


def test_act_names_a_missing_feature_only_where_it_matters():
    model = Street().listed()
    result = evaluate(model, (model.features["house"] == 3) * model.features["lamp"])
    assert result.act({"house": [0, 1, 2]}).tolist() == [0, 0, 0]
    with pytest.raises(InputError, match="lack the feature 'lamp'"):
        result.act({"house": 3})


@pytest.mark.parametrize("horizon", [None, 6])
def test_a_model_too_large_to_enumerate_has_values_and_losses(horizon):
    sources = [domains.load(f"gridworld:size={size},distractors=2", horizon=horizon) for size in (3, 5)]
    target, plain = (domains.load(f"gridworld:size=9,distractors={n}", horizon=horizon) for n in (30, 0))
    for result in (gata.fit(sources).solve(target), transfer(sources, target)):
        values = evaluate(plain, result.on(plain))
        assert evaluate(target, result).start_value == pytest.approx(values.start_value, abs=1e-5) == result.start_value
        assert true_loss(target, result)[1] == pytest.approx(solve(plain).start_value - values.start_value, abs=1e-5)
        low, high = evaluate(target, result, episodes=300).interval
        assert low < values.start_value < high


@pytest.mark.parametrize("features", [["X"], ["X", "Y"], []])
def test_the_start_value_is_exact_where_the_structure_is_too_large(features):
    small, huge = (domains.load(f"color-counter:d={d}") for d in (3, 10**6))
    on_small, on_huge = (gata.LearnedFeatures("q_star", tuple(features)).solve(mdp, False) for mdp in (small, huge))
    assert on_huge.start_value == pytest.approx(evaluate(small.listed(), on_small.policy).start_value, abs=1e-5)


def test_a_value_out_of_reach_names_simulation_as_the_remedy():
    huge = domains.load("color-counter:d=1000000")
    result = Policy(huge, lambda states: np.where(states["Color"] % 2, "ColorUP", "CounterUP"), ["Color"])
    with pytest.raises(SizeLimitError, match="episodes=200"):
        _ = result.start_value
    assert result.loss_bound == np.inf
    assert 0 < evaluate(huge, result, episodes=20).start_value <= 40


def test_the_interval_covers_the_true_value_as_often_as_it_says():
    lake = domains.load("gym:FrozenLake-v1", discount=1, horizon=30)
    best = solve(lake)
    intervals = np.array([evaluate(lake, best, episodes=200, seed=seed).interval for seed in range(100)])
    assert 88 <= ((intervals[:, 0] < best.start_value) & (best.start_value < intervals[:, 1])).sum() < 100


def test_a_result_on_a_source_is_judged_in_the_target():
    source = Street().listed()
    target = source.replace(rewards=-source.rewards)

    def reuse(sources, target):
        return solve(sources[0])

    found = pickle.loads(pickle.dumps(transfer([source], target, method=reuse).lifted))
    assert found.start_value == pytest.approx(-BEST)
    assert found.loss_bound > BEST
    assert speedup(lambda _: source, lambda _: target, methods=[reuse], trials=1)["miss_rate"].iloc[0] == 1


@pytest.mark.parametrize(
    "function", [lambda f: {"k": f["house"] - f["house"].mean()}, lambda f: {"k": np.random.default_rng().random()}]
)
def test_a_derived_feature_must_follow_from_its_own_state(function):
    with pytest.raises(InputError, match="from that state alone"):
        factored().with_features(function)


def test_act_ignores_an_extra_feature_of_any_shape():
    assert solve(factored()).act({"house": 0, "lamp": 1, "picture": np.zeros((3, 3))}).tolist() == [0]
