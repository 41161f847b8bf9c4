"""Each world against its rules written out one state at a time, a closed form, or another implementation."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest

import domains
from abstraction import InputError, SizeLimitError, abstract, minimal_features, project, solve, true_loss

MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
END = "end"


def listed(spec, **changes):
    return domains.load(spec, **changes).listed()


def assert_follows(mdp, rules):
    """`rules(action, *features)` yields (probability, next features or END, reward)."""
    states = list(mdp.features.itertuples(index=False, name=None))
    table = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1)
    for s, state in enumerate(states):
        for a, action in enumerate(mdp.actions):
            chances, reward = defaultdict(float), 0.0
            for chance, successor, pay in rules(action, *state):
                chances[successor] += chance
                reward += chance * pay
            found = [*table[s, a], mdp.ends[s, a], mdp.rewards[s, a]]
            assert np.allclose(found, [*(chances[other] for other in states), chances[END], reward]), (state, action)


def kept(mdp, scheme):
    return minimal_features(mdp, abstract(mdp, scheme).labels)


def test_color_counter_follows_its_rules():
    def rules(action, x, y, color, count):
        if action == "Right":
            yield 1, (*((1, y) if x == 0 else (0, 0)), color, count), 0
        elif action == "Up":
            cell, reward = {(0, 0): ((0, 1), -1), (0, 1): ((0, 0), -1), (1, 0): ((1, 1), 0), (1, 1): ((0, 1), 10)}[x, y]
            yield 1, (*cell, color, count), reward
        elif action == "CounterUP":
            yield 1, (x, y, color, (count + 1) % 3), 4
        else:
            yield 1, (x, y, (color + 1 + count) % 3, count), -color / 2

    assert_follows(listed("color-counter:d=3"), rules)


@pytest.mark.parametrize("d", [2, 4])
def test_color_counter_keeps_the_papers_features(d):
    mdp = listed(f"color-counter:d={d}")
    assert solve(mdp).v[0] == pytest.approx(42.6316, abs=1e-4)
    assert kept(mdp, "model") == ("X", "Y", "Color", "Counter")
    assert kept(mdp, "q_star") == ("X", "Y", "Color")
    assert kept(mdp, "a_star") == ("X", "Y")
    assert kept(mdp, "pi_star") == ("X",)


@pytest.mark.parametrize(
    ("spec", "n_states"),
    [
        ("color-counter:d=1000000", 4 * 10**12),
        ("gridworld:size=5,distractors=100", 25 * 2**100),
        ("gridworld:size=100,distractors=100", 10**4 * 2**100),
        ("gridworld:size=100,distractors=100,at_goal=end", 10**4 * 2**100),
        ("taxi:distractors=100", 500 * 2**100),
        ("planted:irrelevant=100", 2**103),
        ("sysadmin:machines=100", 2**100),
    ],
)
def test_factored_worlds_load_at_sizes_that_cannot_be_listed(spec, n_states):
    assert domains.load(spec).n_states == n_states


def test_the_counter_wraps_and_state_s_is_the_number_s():
    def rules(action, *bits):
        number = int("".join(map(str, bits)), 2)
        moved = (number + (1 if action == "increment" else -1)) % 16
        yield 0.8, tuple(map(int, f"{moved:04b}")), number % 8 == 0
        yield 0.2, bits, number % 8 == 0

    mdp = listed("counter:bits=4")
    assert_follows(mdp, rules)
    assert (mdp.features.to_numpy() @ [8, 4, 2, 1]).tolist() == list(range(16))
    assert kept(mdp, "model") == ("bit2", "bit1", "bit0")


def test_jitter_moves_the_counters_success_rates():
    mdp = listed("counter:bits=6,jitter=0.1")
    staying = mdp.transitions[np.arange(128), np.arange(128) // 2]
    assert 0.1 <= staying.min() < 0.12
    assert 0.28 < staying.max() <= 0.3
    assert np.allclose(mdp.transitions.sum(axis=1), 1)


@pytest.mark.parametrize("at_goal", ["reset", "end", "continue"])
@pytest.mark.parametrize(("distractors", "slip"), [(0, 0.4), (2, 0.4), (1, 0)])
def test_the_gridworld_follows_its_rules(at_goal, distractors, slip):
    def rules(action, x, y, *noise):
        for move, (dx, dy) in MOVES.items():
            chance = slip / 4 + (1 - slip) * (move == action)
            cell = (min(max(x + dx, 0), 2), min(max(y + dy, 0), 2))
            scores = cell == (2, 1)
            cells = list(np.ndindex(3, 3)) if scores and at_goal == "reset" else [cell]
            for place in cells:
                for coin in (0, 1):
                    successor = END if scores and at_goal == "end" else (*place, *(coin, *noise)[:distractors])
                    yield chance / len(cells) / 2, successor, scores

    assert_follows(listed(f"gridworld:size=3,goal_x=2,slip={slip},at_goal={at_goal},distractors={distractors}"), rules)


def test_resetting_only_scales_the_gridworlds_values():
    reset, end = (solve(listed(f"gridworld:size=5,at_goal={at_goal}")) for at_goal in ("reset", "end"))
    assert np.allclose(reset.q, end.q * (1 + 0.95 * reset.start_value), atol=1e-4)


def test_four_rooms_is_crossed_through_its_doors():
    mdp = listed("four-rooms:slip=0")
    assert mdp.n_states == 11 * 11 - 21 + 4
    assert mdp.features.query("x == 5").y.tolist() == mdp.features.query("y == 5").x.tolist() == [2, 8]
    assert solve(mdp).start_value == pytest.approx(0.95**19)


def test_upworld_has_a_block_per_row():
    mdp = listed("upworld")
    assert (mdp.n_states, abstract(mdp, "q_star").n_states) == (40, 10)
    assert solve(mdp).start_value == pytest.approx(0.95**8 / 0.05)


def test_nchain_follows_its_rules():
    def rules(action, position):
        advances = 0.8 if action == "forward" else 0.2
        yield advances, (min(position + 1, 3),), min(position + 1, 3) == 3
        yield 1 - advances, (0,), 0.2

    assert_follows(listed("nchain:n=4"), rules)


def test_minefield_follows_its_rules():
    # Without slipping, a move pays 0 exactly where it leads to a mine.
    sure = listed("minefield:slip=0,seed=3")
    mines = {tuple(sure.features.iloc[s]) for s in sure.transitions.indices[sure.rewards.ravel() == 0]}
    assert len(mines) == 5

    def rules(action, x, y):
        for move, (dx, dy) in MOVES.items():
            chance = 0.9 if move == action else 0.05 * (np.dot(MOVES[action], (dx, dy)) == 0)
            cell = (min(max(x + dx, 0), 3), min(max(y + dy, 0), 9))
            yield chance, cell, 0 if cell in mines else 1 if (action, y) == ("north", 9) else 0.2

    assert_follows(listed("minefield:slip=0.1,seed=3"), rules)


def test_the_theorem_2_pair_has_an_exact_soft_homomorphism():
    source, target = listed("theorem2-source"), listed("theorem2-target")
    soft = np.array([[0.6, 0, 0, 0.4, 0, 0], [0, 0.6, 0, 0, 0.4, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]])
    assert np.allclose(soft @ source.rewards, target.rewards)
    for action in (0, 1):
        assert np.allclose(soft @ source.transitions[action::2], target.transitions[action::2] @ soft)
    assert solve(target).q[0, target.action_number("Solid")] == pytest.approx(0.8)


def test_factored_taxi_is_gymnasiums():
    ours, theirs = listed("taxi"), listed("gym:Taxi-v4")
    assert (ours.transitions != theirs.transitions).nnz == 0
    assert np.array_equal(ours.rewards, theirs.rewards)
    assert np.array_equal(ours.ends, theirs.ends)
    assert np.array_equal(ours.features, theirs.features)


def test_sysadmin_follows_its_rules():
    def rules(action, *running):
        up = [(0.95 if running[i - 1] else 0.6) if running[i] else 0.05 for i in range(3)]
        if action != "wait":
            up[int(action[-1]) - 1] = 1
        for successor in np.ndindex(2, 2, 2):
            chance = np.prod([p if bit else 1 - p for p, bit in zip(up, successor, strict=True)])
            yield chance, successor, sum(running) - 0.75 * (action != "wait")

    assert_follows(listed("sysadmin:machines=3"), rules)


def test_coffee_follows_its_rules():
    def rules(action, office, rain, umbrella, wet, coffee, served):
        now = {"office": office, "rain": rain, "umbrella": umbrella, "wet": wet, "coffee": coffee, "served": served}
        changes = []
        if action == "move":
            soaks = 0.9 * (rain and not umbrella)
            changes = [(0.9 * soaks, {"office": not office, "wet": True}), (0.1 * soaks, {"wet": True})]
            changes.append((0.9 * (1 - soaks), {"office": not office}))
        elif action == "buy_coffee" and not office:
            changes = [(0.8, {"coffee": True})]
        elif action == "get_umbrella" and office:
            changes = [(0.9, {"umbrella": True})]
        elif action == "deliver_coffee" and coffee:
            changes = [(0.8 * office, {"coffee": False, "served": True}), (0.1 if office else 0.8, {"coffee": False})]
        for chance, change in [*changes, (1 - sum(chance for chance, _ in changes), {})]:
            yield chance, tuple((now | change).values()), 0.8 * served + 0.2 * (not wet)

    assert_follows(listed("coffee"), rules)


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_planted_features_matter(seed):
    mdp = listed(f"planted:irrelevant=2,seed={seed}")
    assert kept(mdp, "model") == kept(mdp, "q_star") == ("signal1", "signal2", "signal3")
    assert np.allclose(solve(mdp).v[::4], solve(listed(f"planted:irrelevant=0,seed={seed}")).v, atol=1e-5)


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star"])
def test_a_rare_feature_is_kept_only_where_it_matters(scheme):
    assert kept(listed("rare-feature:chance=0,signs=2"), scheme) == ("gate",)
    assert kept(listed("rare-feature:chance=1,signs=2"), scheme) == ("gate", "sign1", "sign2")


def test_dropping_a_sign_that_matters_loses_value():
    mdp = listed("rare-feature:chance=1")
    blind = project(mdp, ["gate"])
    _, start_loss = true_loss(mdp, blind.lift(solve(blind.mdp)))
    assert start_loss == pytest.approx(0.5 * 0.9 / (1 - 0.9**2), abs=1e-5)


def test_signs_matter_as_often_as_stated():
    family = domains.family("rare-feature:chance=0.2,signs=10")
    share = np.mean([(len(family(seed).structure()) - 1) / 10 for seed in range(40)])
    assert share == pytest.approx(0.2, abs=3 * np.sqrt(0.2 * 0.8 / 400))


def test_random_models_depend_on_the_seed_alone():
    first, again, other = (listed(f"random:states=30,actions=2,successors=3,seed={seed}") for seed in (1, 1, 2))
    assert first.rewards.shape == (30, 2)
    assert np.diff(first.transitions.indptr).max() == 3
    assert (first.transitions != again.transitions).nnz == 0 < (first.transitions != other.transitions).nnz


@pytest.mark.parametrize(
    "spec",
    [
        "counter:bits=40",
        "gridworld:size=100000",
        "random:states=1000000,successors=1000000",
        "taxi:distractors=1000000000",
        "sysadmin:machines=1000000000",
        "nchain:n=1000000000000",
    ],
)
def test_a_world_past_the_limits_is_refused(spec):
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_"):
        domains.load(spec)


@pytest.mark.parametrize("value", ["-1", "abc", "true", "[1]", "1e400"])
def test_every_parameter_refuses_nonsense_by_name(value):
    for world in domains.list_worlds().itertuples():
        for name in filter(None, (pair.partition("=")[0] for pair in world.parameters.split(","))):
            with pytest.raises(InputError, match=name):
                domains.load(f"{world.world}:{name}={value}")


@pytest.mark.parametrize(
    ("world", "task", "lows", "highs", "pushes"),
    [
        ("mountain-car", "MountainCar-v0", [-1.2, -0.07], [0.6, 0.07], [0, 1, 2]),
        ("pendulum", "Pendulum-v1", [-np.pi, -8], [np.pi, 8], [[-2.0], [0.0], [2.0]]),
    ],
)
def test_control_worlds_move_on_average_as_gymnasium_does(world, task, lows, highs, pushes):
    mdp, env = listed(f"{world}:resolution=12"), gymnasium.make(task).unwrapped
    points = lows + mdp.features.to_numpy() * np.subtract(highs, lows) / 11
    means = (mdp.transitions @ points).reshape(144, 3, 2)
    for state, action in np.argwhere(mdp.ends == 0):
        env.state = points[state].copy()
        reward = env.step(pushes[action])[1]
        reached = np.array(env.state)
        reached[0] = (reached[0] + np.pi) % (2 * np.pi) - np.pi
        assert means[state, action] == pytest.approx(reached, abs=1e-6)
        assert mdp.rewards[state, action] == pytest.approx(reward)
    assert np.array_equal(mdp.ends[:, 0] == 1, (points[:, 0] >= 0.5) & (world == "mountain-car"))


def test_savings():
    mdp, wealth, saved = listed("savings:resolution=40"), np.linspace(0.5, 20, 40), np.arange(10) / 10
    later = np.minimum(1.03 * np.outer(wealth, saved)[..., None] + [0.5, 1, 1.5], 20).mean(axis=2)
    assert np.allclose(mdp.transitions @ wealth, later.ravel())
    assert np.allclose(mdp.rewards, np.log(np.outer(wealth, 1 - saved)))


def test_tandem_queue():
    def rules(action, first, second):
        reward = -first - 2 * second - 25 * (first == 3)
        moved = action == "serve" and first > 0 and second < 3
        yield 0.25, (min(first + 1, 3), second), reward
        yield 0.4, (first - moved, second + moved), reward
        yield 0.35, (first, max(second - 1, 0)), reward

    assert_follows(listed("tandem-queue:resolution=4"), rules)
