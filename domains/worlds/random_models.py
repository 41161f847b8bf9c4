"""Worlds drawn from a seed: unstructured, with planted relevant features, and with features that rarely matter."""

from functools import partial

import numpy as np
import pandas as pd

from abstraction import MDP, FactoredMDP, Rule, Term
from abstraction.runtime import Floats, Ints, checked_count, checked_probability, limits
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.worlds.distractors import FAIR_COIN, distractor_parts
from domains.worlds.parameters import check_table_size, checked_index, generator, numbered_features


def random_model(states: int = 100, actions: int = 4, successors: int = 5, seed: int = 0) -> MDP:
    """Random successors, probabilities and rewards, with nothing to merge.

    The spec calls it "random". Successors are drawn uniformly with replacement, probabilities are uniform on the
    simplex, and rewards uniform from 0 to 1.

    Returns:
        A table.
    """
    pairs = (checked_count(states, "states"), checked_count(actions, "actions"))
    check_table_size(states, actions * checked_count(successors, "successors"))
    rng = generator(seed)
    targets, probabilities = rng.integers(0, states, (*pairs, successors)), rng.dirichlet(np.ones(successors), pairs)
    outcomes = Outcomes.from_arrays(probabilities, targets, rng.random((*pairs, 1)))
    return from_outcomes(outcomes, pd.DataFrame({"state": np.arange(states)}), range(actions))


def planted(relevant: int = 3, irrelevant: int = 4, parents: int = 2, actions: int = 3, seed: int = 0) -> FactoredMDP:
    """A random network of bits, of which only signal1, signal2, ... matter.

    For each action, a signal has `parents` random parents among the signals, a uniformly random probability of being 1
    for each of their values, and a reward from −1 to 1 for each of its own. An irrelevant bit has one such rule for all
    actions, with parents among all the features, and no reward.

    Returns:
        A factored model. A seed gives the same signals with any number of irrelevant bits.
    """
    signals = numbered_features("signal", relevant, "relevant", least=1)
    noises = numbered_features("noise", irrelevant, "irrelevant")
    checked_index(parents, "parents", 21)
    limits.CELLS.enforce((relevant * checked_count(actions, "actions") + irrelevant) * 2**parents, "This world")
    rng = generator(seed)

    def random_rule(name: str, candidates: list[str], when: list[int] | None) -> Rule:
        chosen = [candidates[i] for i in rng.choice(len(candidates), min(parents, len(candidates)), replace=False)]
        return Rule(name, chosen, partial(_biased_coin, rng.random((2,) * len(chosen))), actions=when)

    # The signals are drawn first, so that a seed gives the same task with any number of irrelevant features.
    choices = [(name, [action]) for name in signals for action in range(actions)]
    rules = [random_rule(name, signals, when) for name, when in choices]
    rewards = [Term([name], dict(enumerate(rng.uniform(-1, 1, 2))), actions=when) for name, when in choices]
    everything = signals + noises
    rules += [random_rule(name, everything, None) for name in noises]
    features = {name: [0, 1] for name in everything}
    return FactoredMDP(
        features=features, actions=range(actions), rules=rules, rewards=rewards, discount=DEFAULT_DISCOUNT
    )


def rare_feature(chance: float = 0.1, signs: int = 1, distractors: int = 0, seed: int = 0) -> FactoredMDP:
    """A round of gates, each with a sign that matters only in a share `chance` of the tasks.

    After m sources, a fresh target needs a sign that none of them showed with probability
    1 − (1 − chance·(1 − chance)^m)^signs, and without that sign the best policy loses value from every state.

    `gate` goes round from 0 to `signs`, and each sign is a fair coin at every step. One of `left` and `right` pays 1:
    `right` at gate 0, and `left` at gate k, unless sign k matters and is 1.

    Returns:
        A factored model at discount 0.9, which starts at gate 0.
    """
    names = numbered_features("sign", signs, "signs", least=1)
    matters = generator(seed).random(signs) < checked_probability(chance, "chance")
    noise, noise_rules = distractor_parts(distractors)
    rewards = [Term(["gate"], partial(_pays_at, 0), actions=["right"])]
    for gate, name in enumerate(names, start=1):
        if matters[gate - 1]:
            rewards.append(Term(["gate", name], partial(_pays_on_sign, gate, 0), actions=["left"]))
            rewards.append(Term(["gate", name], partial(_pays_on_sign, gate, 1), actions=["right"]))
        else:
            rewards.append(Term(["gate"], partial(_pays_at, gate), actions=["left"]))
    return FactoredMDP(
        features={"gate": range(signs + 1), **{name: [0, 1] for name in names}, **noise},
        actions=["left", "right"],
        rules=[
            Rule("gate", ["gate"], lambda gate: (gate + 1) % (signs + 1)),
            *(Rule(name, [], lambda: FAIR_COIN) for name in names),
            *noise_rules,
        ],
        rewards=rewards,
        start={"gate": 0},
        discount=0.9,
    )


def _biased_coin(table: Floats, *parents: Ints) -> dict[int, Floats]:
    return {0: 1 - table[parents], 1: table[parents]}


def _pays_at(wanted_gate: int, gate: Ints) -> Floats:
    return np.where(gate == wanted_gate, 1.0, 0.0)


def _pays_on_sign(wanted_gate: int, wanted_sign: int, gate: Ints, sign: Ints) -> Floats:
    return np.where(sign == wanted_sign, _pays_at(wanted_gate, gate), 0.0)
