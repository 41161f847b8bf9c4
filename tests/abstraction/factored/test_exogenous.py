import numpy as np
import pytest

from abstraction import FactoredMDP, Policy, Rule, SizeLimitError, Term, counting, evaluate, solve, true_loss


def coins(n, ends=(), flip=None, **options):
    """A round of three places, of which the last pays 1, and coins that flip by themselves and pay 0.1 for heads."""
    names = [f"coin{i}" for i in range(n)]
    rules = [Rule("x", "x", lambda x: (x + 1) % 3, "go")]
    rules += [Rule(name, name, lambda heads: [(heads, 0.7), (1 - heads, 0.3)], flip) for name in names]
    rewards = [Term("x", lambda x: x == 2), *(Term(name, lambda heads: 0.1 * heads) for name in names)]
    features = {"x": range(3)} | dict.fromkeys(names, (0, 1))
    return FactoredMDP(features, ["go", "stay"], rules, rewards, 0.9, ends=ends, start={"x": 0, "coin0": 1}, **options)


def test_a_constant_probability_of_ending_does_as_a_discount():
    ending = coins(40, ends=[Term([], 0.1)]).replace(discount=1)
    assert solve(ending).start_value == pytest.approx(solve(coins(40)).start_value)


def test_forty_coins_add_their_closed_form():
    model, offset = coins(40), 40 * 0.05 / 0.1 + 0.05 / (1 - 0.9 * 0.4)
    assert solve(model).start_value == pytest.approx(8.1 + offset)
    idle = Policy(model, lambda states: "stay", [])
    assert idle.start_value == pytest.approx(offset)
    assert true_loss(model, idle) == pytest.approx((9, 8.1))


def linked_coins(n, **options):
    """As `coins`, but each coin tends to copy the one before it. All but the first start fair, and stay so."""
    model = coins(n, **options)
    move, first, second, *_ = model.arguments["rules"]
    copies = [Rule(f"coin{i + 1}", f"coin{i}", second.function) for i in range(n - 1)]
    return model.replace(rules=[move, first, *copies])


@pytest.mark.compiled
@pytest.mark.parametrize("n", [5, 15])
def test_coins_that_depend_on_one_another_add_their_closed_form(n):
    # The first coin's lead of 0.5 shrinks by 0.4 a step, and reaches coin i after i steps.
    offset = n * 0.05 / 0.1 + sum(0.05 * 0.36**i / (1 - 0.36) for i in range(n))
    model = linked_coins(n)
    best = solve(model.replace(features=model.features | {"idle": range(10**6)}), 1e-9)
    assert abs(best.start_value - 8.1 - offset) <= best.error_bound + 1e-12 < 1e-9


@pytest.mark.parametrize("options", [{}, {"reachable_only": True}])
def test_the_policy_is_known_where_the_value_of_the_coins_is_not(options):
    model = linked_coins(40, **options)
    best = solve(model)
    assert best.act({"x": [0, 1, 2]}).tolist() == [0, 0, 1]
    assert best.loss_bound < 1e-6
    assert best.error_bound == np.inf
    assert "plus an exogenous reward" in repr(best)
    for value in (lambda: best.start_value, lambda: evaluate(model, best)):
        with pytest.raises(SizeLimitError, match=r"40 features \(coin0.*no action can influence.*episodes=200"):
            value()


@pytest.mark.parametrize("ends", [(), [Term("coin1", lambda heads: 0.2 * heads)]])
@pytest.mark.parametrize("options", [{}, {"horizon": 4}, {"reachable_only": True}])
def test_the_restored_solution_is_that_of_the_table(ends, options):
    model = coins(3, ends, **options)
    part, exact = model.without_exogenous(), solve(model.listed(), 1e-10)
    assert set(part.features) == {"coin0", "coin2"} | (set() if ends else {"coin1"})
    found = part.restore_solution(solve(part.mdp))
    assert found.start_value == pytest.approx(exact.start_value)
    assert np.abs(found.at(2).q - exact.at(2).q).max() <= found.error_bound + 1e-10
    assert evaluate(model, found).v == pytest.approx(exact.v)


@pytest.mark.parametrize(
    "options", [{"flip": "go"}, {"ends": [Term([], 0.5, "go")]}, {"ends": [Term("x", lambda x: x / 4)]}]
)
def test_a_reward_that_an_action_can_influence_stays(options):
    assert coins(3, **options).without_exogenous().features == ()


@pytest.mark.compiled
def test_the_table_takes_over_from_a_contraction_that_mixes_slowly():
    names = [f"bit{i}" for i in range(9)]
    rules = [Rule(name, name, lambda bit: [(bit, 1 - 1e-4), (1 - bit, 1e-4)]) for name in names]
    model = FactoredMDP(
        dict.fromkeys(names, (0, 1)), ["a", "b"], rules, [Term(n, lambda bit: bit) for n in names], 0.9999
    )
    with counting() as work:
        assert solve(model).start_value == pytest.approx(45_000)
    assert work.backups < 20_000 * 1024  # Contraction alone needs over 70,000 sweeps.
