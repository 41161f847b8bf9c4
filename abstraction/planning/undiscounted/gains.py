"""Whether the end components of a Markov chain gain or lose in the long run."""

import numpy as np

from abstraction.core import Tabular
from abstraction.planning.methods.accuracy import advantages
from abstraction.planning.methods.evaluation import policy_values
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.planning.undiscounted.end_components import end_components
from abstraction.runtime import Bools, Ints, UnboundedValueError


class EndlessReward(Exception):
    """From `state`, play can go on for ever in a way whose rewards have no finite total."""

    def __init__(self, state: int, cause: str) -> None:
        self.state, self.cause = state, cause

    def named(self, mdp: Tabular) -> UnboundedValueError:
        """Returns the error that users see."""
        state = mdp.describe_state(self.state)
        return UnboundedValueError(f"From {state}, {self.cause}. Give a discount below 1 or a horizon.")


GAINS = "an end component pays more than it costs, so the value is unbounded"
LOSES = "no policy ends the episode or stops paying, so the value is unbounded or has no limit"
SWINGS = "an end component pays and costs by turns for ever, so the total reward has no limit"


def gain_signs(chain: Table) -> tuple[Bools, Ints]:
    """Returns the states in end components, and for each state the sign of its mean reward, 0 within round-off."""
    labels, inside = end_components(chain, np.ones(chain.n_states, bool))

    def anywhere(states: Bools) -> Bools:
        return np.bincount(labels, states & inside)[labels] > 0

    pays, costs = anywhere(chain.rewards > 0), anywhere(chain.rewards < 0)
    rewards, doubt = chain.rewards, np.abs(chain.rewards)
    # Shaping keeps the mean reward, and the values at a discount next to 1 make every reward nearly equal to it.
    for _ in range(3):
        if (mixed := pays & costs).any():
            shaped = chain.paying(rewards * mixed)
            h = policy_values(shaped._replace(discount=1 - 1e-12), mixed.astype(float), 0.0)
            rewards, doubt = advantages(shaped, h), doubt + np.abs(h)
            pays &= ~mixed | anywhere(rewards >= -16 * ROUNDING * doubt)
            costs &= ~mixed | anywhere(rewards <= 16 * ROUNDING * doubt)
    return inside, pays.astype(np.int64) - costs
