"""Experience as columns with an entry per step, from arrays, a DataFrame or a Gymnasium environment."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abstraction import MDP, InputError, estimate_model
from abstraction.learning import as_array, checked_flags, checked_numbers, checked_outcomes, depends_on, random_walk
from abstraction.runtime import Bools, Floats, Ints, ShownAsTable, add_work, checked_count

_TIMES = ("t", "time", "step", "timestep")
_OTHER_END_FLAGS = {"done", "dones", "terminal", "terminals", "is_terminal", "ended", "terminations", "terminateds"}


@dataclass(frozen=True, eq=False, repr=False)
class Experience(ShownAsTable):
    """Observed steps. `columns` names the parts of an observation, if they came from a DataFrame.

    `truncated` and the labels `episodes`, where they are known, show where the episodes began.
    """

    observations: NDArray[Any]
    actions: NDArray[Any]
    rewards: Floats
    next_observations: NDArray[Any]
    terminated: Bools
    columns: tuple[str, ...] = ()
    truncated: Bools | None = None
    episodes: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, steps: slice) -> "Experience":
        parts: dict[str, Any] = {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **{name: part[steps] for name, part in parts.items()})

    def action_numbers(self, names: Sequence[Hashable]) -> Ints:
        """Returns the actions as positions in `names`: matched by name if all of them can be, or else as numbers."""
        found = pd.Index(list(names), tupleize_cols=False).get_indexer(pd.Index(self.actions))
        if (found >= 0).all():
            return found.astype(np.int64)
        if self.actions.dtype.kind not in "biuf":
            stranger = str(self.actions[np.argmin(found)])
            raise InputError(f"The source has no action {stranger!r}; give numbers, or names from {list(names)}.")
        return checked_numbers(self.actions, "action", len(names))

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per step, in the layout that `learn` reads."""
        before, after = (part.reshape(len(self), -1) for part in (self.observations, self.next_observations))
        names = list(self.columns) or [f"observation{number}" for number in range(before.shape[1])]
        middle = pd.DataFrame({"action": self.actions, "reward": self.rewards, "terminated": self.terminated})
        parts = [pd.DataFrame(before, columns=names), middle, pd.DataFrame(after, columns=names).add_prefix("next_")]
        marks = {"truncated": self.truncated, "episode": self.episodes}
        return pd.concat(parts, axis=1).assign(**{name: part for name, part in marks.items() if part is not None})

    def _table_size(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        return f"Experience({len(self):,} steps)"


def collect(env: Any, samples: int, seed: int = 0) -> Experience:
    """Returns steps of uniformly random actions in a Gymnasium environment, which is reset as episodes end."""
    walk = random_walk(env, checked_count(samples, "samples"), seed)
    add_work(steps=samples)
    return replace(from_columns(*walk[:5]), truncated=walk.truncated)


def read_experience(experience: Any, samples: int, seed: int) -> Experience:
    """Steps from whatever `learn` accepts; an environment is run for `samples` steps."""
    if isinstance(experience, Experience):
        return experience
    if isinstance(experience, pd.DataFrame):
        return _from_frame(experience)
    if isinstance(experience, tuple | list) and len(experience) in (4, 5):
        return from_columns(*experience)
    if hasattr(experience, "action_space"):
        return collect(experience, samples, seed)
    raise InputError(
        f"The experience is a {type(experience).__name__}; give a Gymnasium environment, a DataFrame, or the arrays "
        "(observations, actions, rewards, next_observations), with terminated as an optional fifth."
    )


def learn_source(experience: Any, discount: float = 0.95, *, samples: int = 100_000, seed: int = 0) -> MDP:
    """Estimate a source's model from experience with discrete observations: each one seen becomes a state.

    `experience` is as for `learn`. Actions keep their numbers, or are sorted if they are names. Returns the MDP of
    `estimate_model`, which starts where the episodes began.
    """
    steps = read_experience(experience, samples, seed)
    seen, states, arrivals = distinct_observations(steps)
    if len(seen) > len(steps) / 2:
        raise InputError(f"{len(steps):,} steps hold {len(seen):,} observations; round them, or give more steps.")
    table = seen.reshape(len(seen), -1)
    features = pd.DataFrame(table, columns=list(steps.columns) or [f"observation{n}" for n in range(table.shape[1])])
    names = None if steps.actions.dtype.kind in "biuf" else np.unique(steps.actions).tolist()
    actions = steps.actions if names is None else steps.action_numbers(names)
    parts = (states, actions, steps.rewards, arrivals, steps.terminated)
    marks: dict[str, Any] = {"truncated": steps.truncated, "episodes": steps.episodes}
    estimate = estimate_model(*parts, discount=discount, features=features, action_names=names, **marks)
    for name, times in experience.dropna(how="all").items() if isinstance(experience, pd.DataFrame) else ():
        is_left_out_time = str(name).strip().lower() in _TIMES and name not in steps.columns
        if is_left_out_time and depends_on(estimate.steps, pd.factorize(times, sort=True, use_na_sentinel=False)[0]):
            raise InputError(f"The outcomes depend on the column {name!r}; add next_{name} to keep it, or drop it.")
    return estimate.mdp


def distinct_observations(steps: Experience) -> tuple[NDArray[Any], Ints, Ints]:
    """The distinct observations in order, and the number of each step's own and next one (−1 after an end)."""
    everything = np.concatenate([steps.observations, steps.next_observations[~steps.terminated]])
    seen, numbers = np.unique(everything, axis=0, return_inverse=True)
    arrivals = np.full(len(steps), -1)
    arrivals[~steps.terminated] = numbers[len(steps) :]
    return seen, numbers[: len(steps)], arrivals


def frame_observations(frame: pd.DataFrame, columns: Sequence[str]) -> NDArray[Any]:
    """The observations in some columns of a table; a single column may hold whole vectors."""
    if missing := [name for name in columns if name not in frame.columns]:
        raise InputError(f"The table lacks the column {missing[0]!r}; give {', '.join(columns)}.")
    return _stacked(frame[columns[0]].tolist() if len(columns) == 1 else frame[list(columns)].to_numpy().tolist())


def _from_frame(frame: pd.DataFrame) -> Experience:
    frame = frame.dropna(how="all").rename(columns=str)
    spelled = {name.strip().lower(): name for name in frame.columns}
    pairs = {name: spelled[f"next_{plain}"] for plain, name in spelled.items() if f"next_{plain}" in spelled}
    if not pairs or not {"action", "reward"} <= spelled.keys() or len(spelled) < len(frame.columns):
        raise InputError(
            f"The table has the columns {', '.join(frame.columns)}; give, once each, action, reward, optionally "
            "terminated, and for each part x of the observation both x and next_x."
        )
    if "terminated" not in spelled and (flags := sorted(spelled.keys() & _OTHER_END_FLAGS - {*map(str.lower, pairs)})):
        raise InputError(
            f"The column {spelled[flags[0]]!r} may mark real ends or time limits. Rename it to terminated if its "
            "episodes really ended there, or else drop it."
        )
    before, after = frame_observations(frame, list(pairs)), frame_observations(frame, list(pairs.values()))
    ended = frame[spelled["terminated"]] if "terminated" in spelled else None
    steps = from_columns(before, frame[spelled["action"]].tolist(), frame[spelled["reward"]], after, ended, (*pairs,))
    cut = checked_flags(frame[spelled["truncated"]], "truncated") if "truncated" in spelled else None
    return replace(
        steps, truncated=cut, episodes=frame[spelled["episode"]].to_numpy() if "episode" in spelled else None
    )


def from_columns(
    observations: Any, actions: Any, rewards: Any, arrivals: Any, terminated: Any = None, columns: tuple[str, ...] = ()
) -> Experience:
    before, after = _stacked(observations), _stacked(arrivals)
    pays, ended = checked_outcomes(rewards, terminated, observations=before, actions=actions, next_observations=after)
    if before.shape != after.shape:
        raise InputError(
            f"The observations have shape {before.shape} and the next ones {after.shape}; make them agree."
        )
    if object in (before.dtype, after.dtype):
        raise InputError("An observation is neither numbers nor text; give one at every step, even after an end.")
    if np.ndim(actions) != 1:
        raise InputError(f"The actions have shape {np.shape(actions)}; give one number or name for each step.")
    return Experience(before, np.array(actions), pays, after, ended, columns)


def _stacked(observations: Any) -> NDArray[Any]:
    try:
        stack = np.array(observations)
        return np.array([as_array(observation) for observation in stack.tolist()]) if stack.dtype == object else stack
    except ValueError:
        raise InputError("The observations differ in shape; give the same parts at every step.") from None
