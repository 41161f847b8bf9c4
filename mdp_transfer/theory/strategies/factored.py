"""Factored models over binary features, and families of tasks in which only some features matter."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from hypothesis import strategies as st

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import checked_count
from mdp_transfer.theory.strategies.sketches import DISCOUNTS, sometimes, timings, whole_numbers

_ACTIONS = ["left", "right"]


class Tasks(NamedTuple):
    """Sources and a target with the same features. Nothing outside `relevant` affects a reward in any of them."""

    sources: list[FactoredMDP]
    target: FactoredMDP
    relevant: tuple[str, ...]


def factored_mdps(
    *,
    max_features: int = 3,
    discounts: Sequence[float] = DISCOUNTS,
    horizons: Sequence[int | None] = (None,),
    ends: bool = False,
    illegal: bool = False,
) -> st.SearchStrategy[FactoredMDP]:
    """Returns a strategy for models with two actions and from two features up, f0, f1 and so on. Each rule and
    term reads one or two.

    The other arguments are those of `mdps`.
    """
    sizes = st.integers(2, checked_count(max_features, "`max_features`", least=2))
    return _models(sizes, timings(discounts, horizons), sometimes(ends), sometimes(illegal))


def task_families(
    *,
    relevant: int = 2,
    irrelevant: int = 1,
    max_sources: int = 2,
    covered: bool = True,
    discounts: Sequence[float] = DISCOUNTS,
) -> st.SearchStrategy[Tasks]:
    """Returns a strategy for tasks whose rewards each depend on some of the `relevant` first features, and on
    none of the `irrelevant` last.

    If `covered`, the target is one of the sources with its rewards doubled and new rules for the features that do not
    matter to it. So what the sources need is enough for the target, as the transfer theorems assume. Otherwise the
    target is a task of its own.
    """
    total = checked_count(relevant, "`relevant`") + checked_count(irrelevant, "`irrelevant`", least=0)
    counts = st.integers(1, checked_count(max_sources, "`max_sources`"))
    return _families(_names(total), relevant, counts, covered, timings(discounts, [None]))


def _names(count: int) -> list[str]:
    return [f"f{number}" for number in range(count)]


def _table(draw: st.DrawFn, among: list[str], low: int, high: int, entry: Callable[[int], Any]) -> tuple[Any, Any]:
    """One or two parents, and an entry for each combination of their values. The draws do not depend on which."""
    one, other = draw(whole_numbers((2,), 0, len(among) - 1))
    parents = sorted({among[one], among[other]})
    keys: list[Any] = [0, 1] if len(parents) == 1 else list(product([0, 1], repeat=2))
    return parents, dict(zip(keys, map(entry, draw(whole_numbers((4,), low, high)).tolist()), strict=False))


def _coin(quarters: int) -> dict[int, float]:
    return {value: probability for value, probability in enumerate([1 - quarters / 4, quarters / 4]) if probability}


def _core(draw: st.DrawFn, names: list[str]) -> tuple[list[Rule], list[Term]]:
    """Rules and rewards, for each action, that read only these features."""
    rules = [Rule(name, *_table(draw, names, 0, 4, _coin), [action]) for name in names for action in _ACTIONS]
    return rules, [Term(*_table(draw, names, -2, 4, int), [action]) for action in _ACTIONS]


@st.composite
def _models(
    draw: st.DrawFn,
    sizes: st.SearchStrategy[int],
    timing: st.SearchStrategy[tuple[float, int | None]],
    ends: st.SearchStrategy[bool],
    illegal: st.SearchStrategy[bool],
) -> FactoredMDP:
    names, (discount, horizon) = _names(draw(sizes)), draw(timing)
    rules, rewards = _core(draw, names)
    rewards.append(Term(*_table(draw, names, -2, 4, int)))
    ending = [Term(*_table(draw, names, 0, 2, lambda quarters: quarters / 4))] if draw(ends) else []
    legal = [Term(*_table(draw, names, 0, 2, lambda drawn: drawn != 1), _ACTIONS[1:])] if draw(illegal) else []
    features = {name: [0, 1] for name in names}
    return FactoredMDP(features, _ACTIONS, rules, rewards, discount, available=legal, ends=ending, horizon=horizon)


@st.composite
def _families(
    draw: st.DrawFn,
    names: list[str],
    n_relevant: int,
    counts: st.SearchStrategy[int],
    covered: bool,
    timing: st.SearchStrategy[tuple[float, int | None]],
) -> Tasks:
    discount, n_sources = draw(timing)[0], draw(counts)

    def core() -> tuple[list[Rule], list[Term]]:
        first, left_out = draw(whole_numbers((2,), 0, n_relevant - 1))
        return _core(draw, [names[(first + step) % n_relevant] for step in range(n_relevant - left_out)])

    def task(rules: list[Rule], rewards: list[Term]) -> FactoredMDP:
        ruled = {rule.writes for rule in rules}
        noise = [Rule(name, *_table(draw, names, 0, 4, _coin)) for name in names if name not in ruled]
        return FactoredMDP({name: [0, 1] for name in names}, _ACTIONS, rules + noise, rewards, discount)

    cores = [core() for _ in range(n_sources)]
    rules, rewards = cores[draw(st.integers(0, n_sources - 1))] if covered else core()
    doubled = [
        Term(term.parents, {key: 2 * pay for key, pay in term.function.items()}, term.actions) for term in rewards
    ]
    return Tasks([task(*parts) for parts in cores], task(rules, doubled), tuple(names[:n_relevant]))
