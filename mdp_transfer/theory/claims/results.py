"""What every result promises: each solver's error bound, its start value, and values without exogenous rewards."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import softhom
from abstraction import MDP, Abstraction, FactoredMDP, Policy, Rule, Term, evaluate, solve
from abstraction.runtime import Ints
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import claim, planned, require_earnings, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies.sketches import whole_numbers

_METHODS = ("value_iteration", "gauss_seidel", "topological", "policy_iteration", "modified_policy_iteration")


@claim(
    "Ours",
    mdp=strategies.mdps(ends=True, illegal=True, discounts=(0.9, 0.5, 0.99)),
    policy=strategies.policies,
    tol=st.sampled_from([1.0, 1e-6, 0.01]),
)
def solver_methods(mdp: MDP, policy: Ints, tol: float) -> None:
    """Each named method of `solve` and `evaluate` is within its `error_bound`, which is within `tol`.

    Assumes: γ < 1; no horizon.
    """
    nontrivial(np.ptp(mdp.rewards) > 0)
    for method in _METHODS:
        best, earned = solve(mdp, tol, method=method), evaluate(mdp, policy, tol, method=method)
        for found, truth in ((best, oracles.optimal_q(mdp)), (earned, oracles.policy_q(mdp, policy))):
            require(found.error_bound <= tol, f"the error bound of {method} is above the tolerance")
            errors = np.abs(found.q[mdp.available] - truth[0][mdp.available])
            at_most(errors.max(), found.error_bound, tolerance=1e-9)
        require_loss(mdp, best, best.error_bound)


@claim(
    "Ours",
    mdp=strategies.mdps(ends=True, horizons=(None, 3)),
    labels=strategies.partitions,
    odds=lambda mdp: whole_numbers((mdp.n_states,), 0, 3),
    policy=strategies.policies,
)
def start_value(mdp: MDP, labels: Ints, odds: Ints, policy: Ints) -> None:
    """`start_value` is what the policy earns, even where a smaller model promised something else.

    Assumes: γ < 1, or a horizon; a solution, a lifted solution, a soft map or a rule; any start distribution.
    """
    odds = odds + (np.arange(mdp.n_states) == 0)
    mdp = mdp.replace(start=odds / odds.sum())
    phi = Abstraction(mdp, labels)
    lifted, blurred = planned(phi), (np.eye(phi.n_states)[phi.labels] + 1 / phi.n_states) / 2
    rule = Policy(mdp, lambda states: policy[mdp.state_numbers(states)])
    for result in (solve(mdp), lifted, softhom.SoftMap(mdp, phi.mdp, blurred), rule):
        require_earnings(mdp, result)
    nontrivial(not oracles.close(lifted.start_value, mdp.start @ lifted.v))


@st.composite
def _with_weather(draw: st.DrawFn) -> FactoredMDP:
    """A drawn model beside wind and rain, and a reward for rain. In some, an action moves the wind, or rain ends."""
    model = draw(strategies.factored_mdps(max_features=2, horizons=(None, 3), illegal=True))
    parts, probabilities = model.arguments, draw(whole_numbers((3, 2), 0, 4)) / 4
    wind, gust, rain = (
        {value: {0: 1 - row[value], 1: row[value]} for value in (0, 1)} for row in probabilities.tolist()
    )
    kind, pay = draw(st.sampled_from(["apart", "ending", "shared", "steered", "ended"])), draw(st.integers(1, 4))
    rules = [Rule("wind", ["wind"], wind), Rule("rain", ["wind"], rain)]
    if kind == "steered":
        rules[:1] = [replace(rules[0], actions=model.actions[:1]), Rule("wind", ["wind"], gust, model.actions[1:])]
    rewards = [Term(["rain"], {0: 0, 1: pay}), *[Term(["wind"], {0: 0, 1: 2}, model.actions[1:])] * (kind == "shared")]
    ending = {"ending": [Term(["wind"], {0: 0.25, 1: 0.5})], "ended": [Term(["f0"], {0: 0, 1: 0.5})]}
    return model.replace(
        features=parts["features"] | {"wind": [0, 1], "rain": [0, 1]},
        rules=[*parts["rules"], *rules],
        rewards=[*parts["rewards"], *rewards],
        ends=ending.get(kind, []),
    )


@claim("Dietterich, Trimponias and Chen 2018", model=_with_weather())
def exogenous_reward(model: FactoredMDP) -> None:
    """Leaving out the reward that no action can influence keeps each action's advantage, and V* can be restored.

    Assumes: γ < 1, or a horizon. Where an action changes that reward, or when episodes end, nothing is left out.
    """
    ground, parts = oracles.listed_by_hand(model), model.without_exogenous()
    best, rest = oracles.optimal_q(ground), oracles.optimal_q(parts.mdp.listed())
    nontrivial("rain" in parts.features and not oracles.close(best, rest))
    advantages = [q - q.max(axis=2, keepdims=True) for q in (best, rest)]
    require(oracles.close(*advantages), "the advantages differ, so the optimal policies may too")
    restored = parts.restore(solve(parts.mdp))
    require(oracles.close([stage.q for stage in oracles.stages(restored)], best), "the restored values are not Q*")
    require_earnings(ground, restored)
