"""A refusal names its cause, and the columns that it suggests load the model."""

import json
import re

import pytest

import domains
from abstraction import InputError, solve

ROWS = "0,0,1,1,1 | 1,0,1,1,4"
MOVES = "s,a,sp,p | 0,0,1,1 | 1,0,1,1"


def follow_advice(table, cause, columns=None, **options):
    with pytest.raises(InputError, match=cause) as refusal:
        domains.load(table, columns=columns, **options)
    advised = json.loads(re.search(r"columns=(\{.*?\})", str(refusal.value))[1])
    model = domains.load(table, columns=advised, discount=0.5, **options)
    assert solve(model).start_value == pytest.approx((5 + 8) / 2)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (ROWS, {"state": 0}),
        (ROWS, {"action": 1}),
        (ROWS, {"next_state": 2}),
        (ROWS, {"probability": 3}),
        (ROWS, {"reward": 4}),
        (ROWS, {"reward": 5}),
        (ROWS, {"state": 0, "action": 1}),
        (ROWS, {"state": 0, "reward": 4}),
        ("0,0,0,1,1,1,1 | 1,1,0,1,1,1,4", {"state": [0, 1]}),
        (f"state,move,dst,w,gain | {ROWS}", None),
    ],
)
def test_the_advice_completes_the_columns_that_are_known(saved, rows, columns):
    follow_advice(saved(rows), "Say which is which", columns)


@pytest.mark.parametrize(
    ("rewards", "cause"),
    [
        ("state,reward,terminal | 0,1,false | 1,4,true", "'terminal'.*table of transitions"),
        ("state,reward,cost | 0,1,7 | 1,4,7", "'cost'.*gives the reward already"),
        ("state,gain | 0,1 | 1,4", "no reward column"),
        ("gain,state | 1,0 | 4,1", "no reward column"),
        ("place,reward | 0,1 | 1,4", "'place'.*unknown"),
        ("state,move,reward | 0,0,1 | 1,0,4", "'move'.*unknown"),
    ],
)
def test_the_advice_on_a_table_of_rewards(saved, rewards, cause):
    follow_advice(saved(MOVES), cause, rewards=saved(rewards, "pay.csv"))
