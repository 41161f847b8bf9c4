"""The states that show that a partition breaks a scheme's condition."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from abstraction.blocks import count_blocks, determines, first_members, throughout, too_wide
from abstraction.blocks.grouping import Column, edges
from abstraction.metric.bisimulation import Clusters
from abstraction.planning.ties import Ties
from abstraction.runtime import Bools, Floats, Ints
from abstraction.schemes.bisimulation.distributions import BlockDistributions
from abstraction.schemes.bisimulation.homomorphism import homomorphism
from abstraction.schemes.bisimulation.model import distribution_width, model_labels, reward_radii
from abstraction.schemes.bisimulation.splitters import has_rare_moves, probability_column, refine
from abstraction.schemes.classes.optimal import by_stage, lacks_common_action
from abstraction.schemes.classes.q_pi import Trials
from abstraction.tabular import MDP


@dataclass(frozen=True)
class Verdict:
    """True if the condition holds. Otherwise `witness` says why not, and `states` numbers the states that it names."""

    witness: str | None = None
    states: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return self.witness is None

    def __repr__(self) -> str:
        return "Verdict(True)" if self else f"Verdict(False: {self.witness})"


@dataclass(frozen=True)
class Witnesses:
    """Each method yields the ways in which the partition fails, cheapest first. Only the first is ever asked for."""

    mdp: MDP
    labels: Ints

    def model(self, epsilon: float) -> Iterator[Verdict]:
        mdp = self.mdp
        yield from self._legal_actions()
        yield from self._by_action(zip(mdp.rewards.T, reward_radii(mdp).T, strict=True), epsilon, "the reward")
        distributions = BlockDistributions(mdp, self.labels)
        for row, partner, distance in zip(*distributions.far_pairs(distribution_width(epsilon)), strict=True):
            rows = sorted([int(row), int(partner)])
            probabilities = np.column_stack([distributions.table[rows].toarray(), mdp.ends.ravel()[rows]])
            block = int(np.abs(probabilities[0] - probabilities[1]).argmax())
            if block == count_blocks(self.labels):
                event = "ends the episode"
            else:
                event = f"enters the block of {mdp.describe_state(int(first_members(self.labels)[block]))}"
            yield self._pair(
                rows[0] // mdp.n_actions,
                rows[1] // mdp.n_actions,
                f"action {mdp.actions[row % mdp.n_actions]!r} {event} with probability {probabilities[0, block]:.12g} "
                f"from the first and {probabilities[1, block]:.12g} from the second "
                f"(a distance of {distance:.3g} in L1)",
            )

        if not epsilon:
            yield from self._by_action(map(probability_column, mdp.ends.T), 0.0, "the probability of an end")
            yield from self._rare_moves(lambda: refine(mdp, self.labels, distribution_width() / 2).labels)

    def q_pi(self) -> Iterator[Verdict]:
        yield from self._legal_actions()
        if next(self.model(0), None) is None:
            return
        alike = model_labels(self.mdp)  # As in the scheme, one state stands for all that are bisimilar to it.
        alike = alike if determines(self.labels, alike) else np.arange(len(alike))
        trials, labels = Trials(self.mdp, alike), self.labels[first_members(alike)]
        listed_policies = trials.spanning(labels) if trials.can_span else ()
        for trial in chain(trials.at_random(labels), listed_policies):
            policy = f"a {'stochastic ' * (trial.policy.ndim == 2)}policy that is constant on blocks"
            when = f" under {policy}{_when(trial.steps_to_go)}"
            yield from self._by_action(trial.columns(alike), 0.0, "Q", when)

    def q_star(self, runs: Iterable[Ties], epsilon: float) -> Iterator[Verdict]:
        yield from self._legal_actions()
        for run in runs:
            wide = (self._is_wide(run.q[..., i], run.q_radii[..., i], epsilon) for i in range(self.mdp.n_actions))
            for stage in np.flatnonzero(sum(wide)):
                columns = zip(run.q[stage].T, run.q_radii[stage].T, strict=True)
                yield from self._by_action(columns, epsilon, "Q*", _when(self.mdp.horizon and run.steps[stage]))

    def pi_star(self, runs: Iterable[Ties], epsilon: float) -> Iterator[Verdict]:
        return self.a_star(runs, epsilon, equal_values=False)

    def a_star(self, runs: Iterable[Ties], epsilon: float, equal_values: bool = True) -> Iterator[Verdict]:
        quality = f"within {epsilon:g} of optimal" if epsilon else "optimal"
        for run in runs:
            good = run.near_optimal(self.mdp.available, epsilon)
            wide = equal_values and self._is_wide(run.v, run.v_radii, epsilon)
            for stage in np.flatnonzero(lacks_common_action(self.labels, good) | wide):
                when = _when(self.mdp.horizon and run.steps[stage])
                if equal_values:
                    yield from self._values((run.v[stage], run.v_radii[stage]), epsilon, f"V*{when}")
                yield from self._common_action(good[stage], quality + when)

    def joins(self, own: Ints, reason: str) -> Iterator[Verdict]:
        """Two states of a block that the partition `own` keeps apart."""
        first = first_members(self.labels)[self.labels]
        for state in np.flatnonzero(own != own[first])[:1]:
            yield self._pair(first[state], int(state), reason)

    def homomorphism(self) -> Iterator[Verdict]:
        """Compare every pair with each pair of its block's first state."""
        mdp, n_actions = self.mdp, self.mdp.n_actions
        distributions, first = BlockDistributions(mdp, self.labels), first_members(self.labels)[self.labels]
        unmatched, not_offered = mdp.available.copy(), mdp.available[first]
        radii = reward_radii(mdp)
        for action in range(n_actions):
            alike = np.abs(mdp.rewards - mdp.rewards[first, action, None]) <= radii + radii[first, action, None]
            states, actions = np.nonzero(alike & mdp.available & mdp.available[first, action, None])
            apart = distributions.distances(states * n_actions + actions, first[states] * n_actions + action)
            same = apart <= distribution_width()
            unmatched[states[same], actions[same]] = not_offered[states[same], action] = False
        for missing, owner, other in ((not_offered, "first", "second"), (unmatched, "second", "first")):
            for state, action in np.argwhere(missing)[:1]:
                yield self._pair(
                    first[state],
                    state,
                    f"no action of the {other} has the reward and block probabilities that action "
                    f"{mdp.actions[action]!r} has in the {owner}",
                )

        yield from self._rare_moves(lambda: homomorphism(mdp, self.labels)[0])

    def metric(self, clusters: Clusters, epsilon: float) -> Iterator[Verdict]:
        yield from self._legal_actions()
        apart = np.where(self.labels[:, None] == self.labels, clusters.distances, 0)
        one, other = np.unravel_index(apart.argmax(), apart.shape)
        if apart[one, other] > epsilon + clusters.tolerance:
            yield self._pair(int(one), int(other), f"their distance is {apart[one, other]:.12g}")

    def _rare_moves(self, refined: Callable[[], Ints]) -> Iterator[Verdict]:
        """Differences that are too small for a distance to show, and large for the probabilities that they are in."""
        if has_rare_moves(self.mdp):
            yield from self.joins(refined(), "they differ in the probability of a rare move")

    def _legal_actions(self) -> Iterator[Verdict]:
        legal = self.mdp.available
        if legal.all():
            return
        for state, action in np.argwhere(legal & ~throughout(self.labels, legal)[self.labels])[:1]:
            other = int(np.argmax((self.labels == self.labels[state]) & ~legal[:, action]))
            yield self._pair(state, other, f"action {self.mdp.actions[action]!r} is legal only in the first")

    def _is_wide(self, values: Floats, radii: Floats, width: float) -> Bools:
        """Whether at each of a run of stages some block is too wide."""
        wide = too_wide(by_stage(self.labels, len(values)), (values.ravel(), radii.ravel()), width)
        return np.asarray(wide.reshape(len(values), -1).any(axis=1))

    def _by_action(self, columns: Iterable[Column], width: float, what: str, when: str = "") -> Iterator[Verdict]:
        for action, column in zip(self.mdp.actions, columns, strict=True):
            yield from self._values(column, width, f"{what} of action {action!r}{when}")

    def _values(self, column: Column, width: float, what: str) -> Iterator[Verdict]:
        for block in np.flatnonzero(too_wide(self.labels, column, width))[:1]:
            members, values = np.flatnonzero(self.labels == block), column[0]
            lows, highs = edges(column, members)
            one, other = sorted(members[[highs.argmin(), lows.argmax()]])
            yield self._pair(
                one, other, f"{what} is {values[one]:.12g} in the first and {values[other]:.12g} in the second"
            )

    def _common_action(self, good: Bools, quality: str) -> Iterator[Verdict]:
        mdp = self.mdp
        for block in np.flatnonzero(~throughout(self.labels, good).any(axis=1))[:1]:
            members, common, states = np.flatnonzero(self.labels == block), np.ones(mdp.n_actions, bool), []
            while common.any():  # Each state named rules out as many of the remaining actions as it can.
                states.append(int(members[good[members][:, common].sum(axis=1).argmin()]))
                common &= good[states[-1]]
            options = [" or ".join(repr(mdp.actions[i]) for i in np.flatnonzero(good[state])) for state in states]
            takes = [f"{mdp.describe_state(state)} takes {names}" for state, names in zip(states, options, strict=True)]
            yield Verdict(f"No action is {quality} throughout one block: {'; '.join(takes)}.", tuple(states))

    def _pair(self, one: int, other: int, difference: str) -> Verdict:
        first, second = (self.mdp.describe_state(int(state)) for state in (one, other))
        return Verdict(f"One block holds {first} and {second}, but {difference}.", (int(one), int(other)))


def _when(steps_to_go: int | None) -> str:
    return "" if steps_to_go is None else f" with {steps_to_go} step{'s' * (steps_to_go > 1)} to go"
