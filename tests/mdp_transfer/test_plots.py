import io
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import domains
import softhom
from abstraction import MDP, FactoredMDP, InputError, Policy, Rule, Term, abstract, solve
from mdp_transfer import compare, plots
from tests.mdp_transfer.running import run

NAMES = ["<b>x</b>", "$x$ or $y", "=1+1"]
AWKWARD = FactoredMDP(
    {name: [0, 1] for name in NAMES},
    ["_$a$", "b"],
    [Rule(NAMES[0], [NAMES[1]], lambda other: other, actions=["_$a$"])],
    [Term([NAMES[0]], lambda x: x)],
    0.5,
)


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")


def texts(ax):
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    return {"".join(node.itertext()) for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")}


def test_users_names_stay_text_in_pictures_and_notebooks():
    assert set(NAMES) <= texts(plots.dependency_graph(AWKWARD, NAMES[:1]))
    assert {NAMES[0], NAMES[1], "=1+1=0", "_$a$"} <= texts(plots.grid(AWKWARD, policy=solve(AWKWARD)))
    assert NAMES[1] in texts(plots.size_against_loss(compare(AWKWARD, {NAMES[1]: "model"})))
    for shown in (solve(AWKWARD), AWKWARD.listed(), abstract(AWKWARD, "model")):
        assert "<th>&lt;b&gt;x&lt;/b&gt;</th>" in shown._repr_html_()


def test_a_grid_has_a_colour_for_each_block_and_none_for_walls():
    world = domains.load("four-rooms:size=5")
    phi = abstract(world, "q_star")
    image = plots.grid(world, phi).images[0].get_array()
    assert (image.count(), len(np.unique(image.compressed()))) == (world.n_states, phi.n_states)


def test_speedups_are_drawn_with_their_intervals_and_misses():
    table = pd.DataFrame({"scheme": "a", "m": [1, 2], "speedup": [0, 3], "speedup_low": [0, 2], "speedup_high": [0, 5]})
    _, given = plt.subplots()
    assert plots.speedup(table, given) is given
    assert given.collections[0].get_segments()[1].tolist() == [[2, 2], [2, 5]]
    assert [list(line.get_xdata()) for line in given.lines if line.get_marker() == "x"] == [[1]]


def test_a_learning_curve_is_the_median_of_its_runs():
    runs = [pd.DataFrame({"steps": [1, 10], "start_loss": [loss, 0]}) for loss in (1, 2, 9)]
    assert list(plots.learning_curves({"three": runs}).lines[0].get_ydata()) == [2, 0]


def test_the_wrong_table_is_refused():
    with pytest.raises(InputError, match="what speedup returns"):
        plots.speedup(pd.DataFrame({"scheme": ["a"]}))


@pytest.mark.compiled
@pytest.mark.parametrize(
    "line",
    [
        "solve four-rooms --scheme pi_star",
        "compare gridworld:size=3 --epsilon 0,0.1",
        "transfer gridworld:size=5,distractors=1 --source gridworld:size=3",
        "speedup color-counter --trials 2 --scheme a_star",
        "speedup rare-feature --trials 3 -m 1,2 --misses",
    ],
)
def test_each_command_draws_its_picture(line, tmp_path):
    assert run(f"{line} --plot {tmp_path}/picture.png").status == 0
    assert plt.imread(tmp_path / "picture.png").std() > 0.05


def test_intervals_do_not_hide_one_another():
    table = pd.DataFrame({"scheme": [*"aabb"], "m": [1, 2] * 2, "speedup": 3, "speedup_low": 2, "speedup_high": 5})
    first, second = (bars.get_segments()[0][0, 0] for bars in plots.speedup(table).collections)
    assert 0.9 < first < second < 1.1


def test_the_loss_axis_shows_no_negative_loss_when_all_are_zero():
    ax = plots.size_against_loss(pd.DataFrame({"scheme": ["a", "b"], "states": [2, 8], "loss": 0.0}))
    assert min(tick for tick in ax.get_yticks() if tick >= ax.get_ylim()[0]) == 0


def test_an_axis_with_one_size_has_few_numbers():
    ax = plots.size_against_loss(pd.DataFrame({"scheme": ["a", "b"], "states": 104, "loss": 0.0}))
    assert {text for text in texts(ax) if text.isdigit()} == {"100", "200"}


def marks(ax):
    return dict(zip((text.get_text() for text in ax.get_legend().texts), ax.get_legend().legend_handles, strict=True))


def test_an_action_is_an_arrow_only_if_it_moves_that_way():
    features = {"x": [0, 1, 0, 1], "y": [0, 0, 1, 1]}
    successors = [[0, 1], [1, 1], [2, 3], [3, 3]]  # "left" turns on the spot, and "go" moves right.
    mdp = MDP(np.eye(4)[successors], np.zeros((4, 2)), 0.5, features, ["left", "go"])
    for axes, arrow in (({}, "$→$"), ({"x": "y"}, "$↑$")):
        drawn = marks(plots.grid(mdp, policy=[1, 0, 1, 0], **axes))
        assert (drawn["left"].get_marker(), drawn["go"].get_marker()) == ("o", arrow)


@pytest.mark.compiled
def test_a_layout_has_a_wedge_per_pose_and_a_panel_per_arrangement():
    pytest.importorskip("minigrid")
    world = domains.load("gym:MiniGrid-DoorKey-5x5-v0")
    phi = abstract(world, "pi_star")
    panels = plots.solution(world, phi, solve(world)).figure.axes
    assert ["door_state=open" in panel.get_title() for panel in panels] == [False, False, True]
    assert {"wall", "key", "goal", "locked door", "start"} <= set(drawn := marks(panels[-1]))
    assert drawn["right"].get_marker() == "$↻$"
    shown = world.states().eval("carrying == 'key' and door_state == 'open'").to_numpy()
    colours, labels = np.asarray(panels[-1].collections[0].get_array()), phi.labels[shown]
    assert ((colours[:, None] == colours) == (labels[:, None] == labels)).all()


def test_a_model_of_many_switches_is_drawn_as_an_episode_and_a_matrix():
    names = [f"lamp({number})" for number in range(9)]
    rules = [Rule(name, [before], lambda lit: lit) for before, name in pairwise(names)]
    start = dict.fromkeys(names, 0) | {names[0]: 1}
    rewards = [Term(names[-1:], lambda lit: 1.0 * lit)]
    chain = FactoredMDP({name: [0, 1] for name in names}, ["wait"], rules, rewards, 1.0, start=start, horizon=9)
    ax = plots.solution(chain, None, Policy(chain, lambda states: np.zeros(len(states), int)))
    assert ((ax.collections[0].get_array() > 0.5) == np.triu(np.ones((9, 9)))).all()
    assert {*names, "do wait"} <= texts(ax)
    kept, dropped = plots.dependency_graph(chain, names[:1]).lines[:2]
    assert kept.get_xydata().tolist() == [[1, 0]]
    assert sorted(dropped.get_xydata().tolist()) == [[row + 1, row] for row in range(1, 9)]


def test_a_scheme_keeps_its_colour_between_pictures():
    names = ["q_star", "mine", "model"]
    losses = pd.DataFrame({"scheme": names, "states": 2, "loss": 0.0})
    ratios = pd.DataFrame(
        {"scheme": names[::-1] * 2, "m": [1, 2] * 3, "speedup": 3, "speedup_low": 2, "speedup_high": 5}
    )
    first, second = marks(plots.size_against_loss(losses)), marks(plots.speedup(ratios))
    assert [first[name].get_color() for name in names] == [second[name].get_color() for name in names]
    assert len({first[name].get_color() for name in names}) == 3


def test_rows_that_failed_or_are_only_bounds_get_a_mark():
    table = pd.DataFrame(
        {
            "scheme": ["ground", "model", "q_star"],
            "states": pd.Series([2**2000, 64, None], dtype=object),
            "loss": np.nan,
            "loss_bound": [np.nan, 2, np.nan],
            "status": ["too large", "`states` is an upper bound", "too large"],
        }
    )
    ax = plots.size_against_loss(table)
    assert {"q_star (1 of 1 failed)", "loss is at most this", "size is at most this", "loss is unknown"} <= texts(ax)
    assert [[64, 2]] in [line.get_xydata().tolist() for line in ax.lines]
    assert "too large" in texts(plots.stages(table.rename(columns={"scheme": "stage"})))
    ratios = pd.DataFrame({"scheme": [*"ab"], "speedup": [2, np.nan], "speedup_low": 1, "speedup_high": 3})
    assert [1] in [list(line.get_xdata()) for line in plots.speedup(ratios).lines if line.get_marker() == "$?$"]


def test_values_are_drawn_against_size_with_a_cross_where_there_is_no_policy():
    best = solve(AWKWARD)
    ax = plots.value_against_size({"exact": {3: best, 30: None}, "guess": {30: 2.0, 3: 1.0}})
    lines = [line.get_xydata().tolist() for line in ax.lines]
    assert (lines[0][0], lines[1][0][0], lines[2]) == ([3, best.start_value], 30, [[3, 1], [30, 2]])
    assert "no policy" in texts(ax)


def test_large_maps_are_drawn_without_their_dense_matrices():
    ring = MDP(sp.eye_array(2000, format="csr"), np.zeros((2000, 1)), 0.5)
    found = softhom.SoftMap(ring, ring, sp.eye_array(2000, format="csr"))
    assert (plots.soft_map(found).images[0].get_array() == np.eye(400)).all()
    assert "matrix" not in vars(found)
    assert {"angle", "velocity"} <= texts(plots.soft_map(softhom.coarsen(domains.load("pendulum:resolution=99"), 25)))


def test_a_method_is_drawn_beside_what_needs_no_sources():
    table = pd.DataFrame({"scheme": ["gata"], "speedup": 4, "speedup_low": 3, "speedup_high": 5})
    ax = plots.speedup(table.assign(speedup_of_structure=3.5))
    assert [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "_"] == [[[0, 3.5]]]
    assert "structure" in texts(ax)


def test_the_ratios_of_bounds_have_an_axis_of_their_own():
    rows = {"claim": [*"abc"], "result": ["holds", "holds", "refuted"], "as_expected": True, "examples": 9}
    ax = plots.claims(pd.DataFrame(rows | {"nontrivial": 0.25, "ratio": [0.375, np.nan, np.inf]}))
    assert [bar.get_width() for bar in ax.child_axes[0].patches] == pytest.approx([0.375, 0, 1.15])
    assert {"0.375", "inf", "largest value/bound"} <= texts(ax)
