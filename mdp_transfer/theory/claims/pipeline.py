"""What `transfer` returns, from the sources to a policy in the target."""

from hypothesis import strategies as st

from mdp_transfer.pipeline import transfer
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import claim, require_earnings, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies import Tasks

_METHODS = st.sampled_from(["gata+soft", "soft", "gata"])


@claim("Ours", tasks=strategies.task_families(covered=False), method=_METHODS)
def transfer_certificate(tasks: Tasks, method: str) -> None:
    """What `transfer` returns earns its `start_value`, and loses at most its `loss_bound`; with "gata", nothing.

    Assumes: γ < 1; nothing about the sources.
    """
    table, found = oracles.listed_by_hand(tasks.target), transfer(tasks.sources, tasks.target, method=method)
    nontrivial(found.loss_bound > oracles.SLACK)
    require_earnings(table, found)
    require(method != "gata" or found.loss_bound < oracles.SLACK, "repair stopped short")
    at_most(oracles.loss(table, found), found.loss_bound)


@claim("Ours", tasks=strategies.task_families())
def transfer_from_a_like_source(tasks: Tasks) -> None:
    """The default `transfer` gives an optimal policy, without planning in the target.

    Assumes: γ < 1; apart from its unit of reward and the features that do not matter, the target is one of the sources.
    """
    table = oracles.listed_by_hand(tasks.target)
    nontrivial(not oracles.optimal_actions(table)[0].all(axis=0).any())
    require_loss(table, transfer(tasks.sources, tasks.target))
