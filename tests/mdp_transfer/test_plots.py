import io
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import domains
from abstraction import FactoredMDP, InputError, Rule, Term, abstract, solve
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
