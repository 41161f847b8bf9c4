"""Each construct against a value worked out by hand."""

import pytest

from abstraction import InputError, SizeLimitError, solve
from domains import rddl

X = "x : { state-fluent, bool, default = false };"
Y = "y : { state-fluent, bool, default = false };"
N = "n : { state-fluent, int, default = 0 };"
A = "a : { action-fluent, bool, default = false };"
B = "b : { action-fluent, bool, default = false };"
COIN = "coin : { interm-fluent, bool };"
COLOR = "color : {@red, @green, @blue};"
HUE = "hue : { state-fluent, color, default = @green };"
SCORE = "SCORE(color) : { non-fluent, real, default = 2.0 };"
SCORES = "non-fluents { SCORE(@red) = 1; SCORE(@blue) = 5; };"


def value(model):
    return solve(model).start_value


def first_step(model, action="noop"):
    """The chance of each next state from the start."""
    table = model.listed()
    row = table.transitions[[table.start.argmax() * table.n_actions + table.action_number(action)]]
    states = table.features.iloc[row.indices].itertuples(index=False, name=None)
    return dict(zip(states, row.data, strict=True))


@pytest.mark.parametrize("section", ["state-action-constraints", "action-preconditions"])
def test_a_constraint_limits_concurrent_actions(build, section):
    model = build(X + A + B, "x' = x;", "a + b", f"{section} {{ a + b <= 1; }};")
    assert model.actions == ("noop", "a", "b")
    assert value(model) == pytest.approx(1)


@pytest.mark.parametrize(("setting", "best"), [("", 2), ("max-nondef-actions = 1;", 1), ("max-nondef-actions = 0;", 0)])
def test_max_nondef_actions(build, setting, best):
    assert value(build(X + A + B, "x' = x;", "a + b", instance=setting)) == pytest.approx(best)


def test_a_precondition_on_the_state_is_relevant(build):
    model = build(X + Y + A, "x' = true; y' = ~y;", "a", "action-preconditions { a => x; };", horizon=3)
    assert value(model) == pytest.approx(2)
    assert model.structure() == ("x",)


def test_enum_integer_and_default_true_actions(build):
    fluents = """pick : { action-fluent, color, default = @green }; k : { action-fluent, int, default = 1 };
        on : { action-fluent, bool, default = true };"""
    rules = "action-preconditions { k >= 0; k < 3; pick ~= @blue; };"
    model = build(X + SCORE + fluents, "x' = x;", "k - SCORE(pick) - on", rules, COLOR, SCORES)
    assert model.n_actions == 12
    assert model.actions[solve(model).policy[0]] == "pick=red + k=2 + ~on"
    assert value(model) == pytest.approx(1)


@pytest.mark.parametrize(
    ("cpfs", "chances"),
    [
        ("x' = coin; y' = coin;", {(True, True): 0.25, (False, False): 0.75}),
        ("x' = Bernoulli(0.25); y' = ~x';", {(True, False): 0.25, (False, True): 0.75}),
        ("x' = coin ^ ~coin; y' = coin | coin;", {(False, True): 0.25, (False, False): 0.75}),
        ("x' = Bernoulli(0.5) ^ Bernoulli(0.5); y' = y;", {(True, False): 0.25, (False, False): 0.75}),
        ("x' = coin; y' = Bernoulli(0.5 * coin);", {(True, True): 0.125, (True, False): 0.125, (False, False): 0.75}),
        ("x' = if (y) then Bernoulli(1 / y) else true; y' = y;", {(True, False): 1}),
    ],
)
def test_draws_are_shared_only_through_fluents(build, cpfs, chances):
    assert first_step(build(X + Y + COIN, "coin = Bernoulli(0.25);" + cpfs)) == pytest.approx(chances)


@pytest.mark.parametrize(
    ("reward", "mean"),
    [
        ("x' * x' + 2 * Bernoulli(0.5)", 1.25),
        ("-(3 - ~x) / 4", -0.5),
        ("(x => false) + (x <=> false) + (hue ~= @red) + (2 > 1 + x) + (x >= 1)", 4),
        ("max[x, 0.5] + pow[2, 3 + x] + abs[x - 2] + mod[7, 4] + div[7, 2 + x] + floor[x + 0.5] + ln[1 + x]", 16.5),
        ("(avg_{?c : color} [SCORE(?c)]) * 3 + (prod_{?c : color} [SCORE(?c) + x]) + min_{?c : color} [SCORE(?c)]", 19),
        ("(forall_{?c : color} [hue == ?c]) + 2 * exists_{?c : color} [?c == hue]", 2),
        ("switch (hue) { case @red : 1, case @green : 7, default : 3 }", 7),
        ("switch (hue) { case @red : 1, case @blue : 7, case @green : 3 }", 3),
        ("SCORE(hue) + SCORE(argmax_{?c : color} [SCORE(?c) * (hue ~= ?c)])", 7),
        ("SCORE(UnnormDiscrete_{?c : color} (SCORE(?c)))", 30 / 8),
        ("pow[Binomial(3, 0.5), 2]", 3),
        ("sum_{?c : color, ?d : color} [Bernoulli(0.5)]", 4.5),
    ],
)
def test_expressions(build, reward, mean):
    model = build(X + HUE + SCORE, "x' = Bernoulli(0.25); hue' = hue;", reward, types=COLOR, instance=SCORES)
    assert value(model) == pytest.approx(mean)


@pytest.mark.parametrize(
    ("cpf", "sections", "values"),
    [
        ("n + a", "state-invariants { n <= 4; }; action-preconditions { a => n < 4; };", range(5)),
        ("max[-1, min[n + 2 * a - 1, 3]]", "", range(-1, 4)),
        ("if (a ^ n < 6) then n + 1 else n", "", range(7)),
        ("if (n == 2) then 0 else n + 1", "", range(3)),
        ("mod[n + a, 500]", "", range(500)),
        ("n + 1", "termination { n >= 3; };", range(4)),
    ],
)
def test_integer_ranges(build, cpf, sections, values):
    model = build(N + A, f"n' = {cpf};", sections=sections)
    assert list(model.features["n"]) == model.listed().features["n"].tolist() == list(values)


def test_the_step_into_a_terminal_state_pays_and_no_later_one_does(build):
    sections = "termination { n == 3; }; action-preconditions { a; a => n < 3; };"
    assert value(build(N + A, "n' = n + 1;", "1 + n", sections, horizon=10)) == pytest.approx(6)


def test_non_fluents_are_folded_before_parents_are_taken(build):
    fluents = """NEAR(color, color) : { non-fluent, bool, default = false };
        wet(color) : { state-fluent, bool, default = false };"""
    cpf = "wet'(?c) = exists_{?d : color} [wet(?d) ^ NEAR(?d, ?c)];"
    model = build(fluents, cpf, "wet(@red)", types=COLOR, instance="non-fluents { NEAR(@blue, @red); };")
    assert model.structure() == ("wet(red)", "wet(blue)")
    assert set(model.groups.values()) == {"wet"}


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (("h : { state-fluent, real, default = 0.0 };", "h' = h;"), "real-valued state-fluent h"),
        ((X + "u : { action-fluent, real, default = 0.0 };", "x' = x;"), "real-valued action-fluent u"),
        ((X + "o : { observ-fluent, bool };", "x' = x; o = x';"), "observ-fluent o"),
        ((X, "x' = Normal(0, 1) > 0;"), "cpf of x', the Normal distribution"),
        ((X, "x' = $open[_];"), "external Python function"),
        ((X, "x' = system[x];"), "no function system"),
        ((N, "n' = pow[2, n];"), "n has no bound; add n <= a number to the state-invariants"),
        ((X + "k : { action-fluent, int, default = 0 };", "x' = x;"), "k has no bound"),
        ((X, "x' = z;"), "z is not declared"),
        ((X, "x' = x(?c);"), r"\?c is not declared"),
        ((X, "x' = x(@red);"), r"x takes \(\), but is given \(color\)"),
        ((X, "x' = x';"), "depends on itself"),
        ((X, "x' = @red;"), "not of the type bool"),
        ((X, "x' = x;", "@red + 1"), "reward, an object or enum value"),
        ((HUE, "hue' = hue;", "switch (hue) { case @red : 1 }"), "no case for @blue"),
        ((X + Y, "x' = x;"), "y'"),
        ((X, "x' = x;", "0", "state-invariants { x; };"), "start state breaks an invariant or constraint on x"),
        ((X + A, "x' = x;", "0", "action-preconditions { a; ~a; };"), "no joint action"),
        ((X, "x' = Bernoulli(1.5);"), "1.5"),
        ((HUE, "hue' = Discrete(color, @red : 0.5, @blue : 0.25);"), "0.5, 0.25"),
    ],
)
def test_refusals_name_the_construct_in_one_line(build, parts, words):
    with pytest.raises(InputError, match=words) as refusal:
        build(*parts, types=COLOR)
    assert "\n" not in str(refusal.value)


def test_a_chance_that_is_invalid_in_a_reached_state_is_an_error(build):
    model = build(X, "x' = Bernoulli(0.5 + x);")
    with pytest.raises(InputError, match="x=True"):
        model.listed()


def test_too_many_joint_actions_are_refused(build):
    objects = "objects { key : {" + ", ".join(f"k{number}" for number in range(60)) + "}; };"
    with pytest.raises(SizeLimitError, match="joint actions"):
        build(
            X + "press(key) : { action-fluent, bool, default = false };", "x' = x;", "0", "", "key : object;", objects
        )


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("discount = 1.0", "discount = 1", "decimal point"),
        ("reward = 0", "reward = 1e-3", "without an exponent"),
        ("reward = 0", "/* free */ reward = 0", "comment with //"),
        ("reward = 0", "reward = x-1", "spaces round a minus"),
    ],
)
def test_habits_from_other_languages_get_their_remedy(write, right, wrong, words):
    path = write(X, "x' = x;")
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=words):
        rddl.load(path)


@pytest.mark.parametrize(
    "reward",
    [
        "(sum_{?o : o}[c(?o)]) / 4",
        "avg_{?o : o}[c(?o)]",
        "-(1 - 2 * (sum_{?o : o}[c(?o) / 4]) / (sum_{?o : o}[1])) / 0.5 + 2",
        "(sum_{?o : o}[c(?o)]) / (8 - 4 * a)",
        "if (a) then avg_{?o : o}[c(?o)] else 0",
        "a * avg_{?o : o}[avg_{?p : o}[c(?p)]]",
    ],
)
def test_a_linear_reward_is_split_however_it_is_written(build, reward):
    coins = "objects { o : {o1, o2, o3, o4}; };"
    fluents = "c(o) : { state-fluent, bool, default = false };" + A
    model = build(fluents, "c'(?o) = Bernoulli(0.3);", reward, types="o : object;", instance=coins, horizon=3)
    assert max(len(term.parents) for term in model.arguments["rewards"]) == 1
    assert value(model) == pytest.approx(0.6)
