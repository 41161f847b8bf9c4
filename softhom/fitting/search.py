"""`fit`: the kind of map that suits two models. Residuals make every choice, and no value of the target does."""

from abstraction import MDP, Model, UnboundedValueError
from abstraction.core import FEW_STATES, checked_model
from abstraction.runtime import Limit
from abstraction.tabular import listed
from softhom.factored.fitting import factored_map
from softhom.fitting import candidates
from softhom.fitting.actions import closest_matching
from softhom.maps.adaptation import Rewards, named_matching, reward_units
from softhom.maps.soft_map import SoftMap

FITTED_ENTRIES = Limit("MDP_TRANSFER_MAX_FITTED_ENTRIES", 20_000_000, "map entries")


def fit(target: Model, source: Model, *, look_ahead: bool = False) -> SoftMap:
    """Map the states of `target` onto those of `source`, and lift the source's solution: Q̂ = F Q'.

    Where the models share features, F is a product of one order-preserving map per feature. It is fitted on a sample
    of states, and the target may be of any size. Without features it is a map onto bisimilar states, an exact soft
    map, or a least-squares one of at most 2·10⁷ entries, the first that exists. A bisimilar map is also tried on a
    table that is small, or moves unlike the source. The source is solved at the target's discount and horizon. No
    policy is evaluated in the target, and no value is backed up there.

    The models may differ in their unit of reward. Actions are paired by name, or else by how they move. State numbers
    count as a feature only if they give a nearly exact map. Of a feature that the target lacks, the source's first
    value is used. Where the target takes longer to cross, the source may be slowed (`.adaptation.pace`), so that both
    discount a distance alike. In a factored model, a lone goal is not found in a term of more than 4·10⁶ rows, and the
    ranges are then just rescaled.

    Args:
        target: The model to act in.
        source: The model whose values are lifted.
        look_ahead: Pass the lifted values through one Bellman backup in the target, which enumerates it.

    Returns:
        The map, which is also the lifted policy. `.method` says which kind it is, and `.residual` how well it fits.

    Example:
        >>> import domains
        >>> found = fit(domains.load("savings:resolution=500"), domains.load("savings:resolution=25"))
        >>> found.method, round(found.start_value / found.model.solve().start_value, 1)
        ('factored', 1.0)

    Reference:
        Sorg and Singh, Transfer via Soft Homomorphisms, 2009.
    """
    try:
        found = _map(checked_model(target, "The target"), listed(source, "The source"))
        found.source_solution  # noqa: B018
    except UnboundedValueError as error:
        raise UnboundedValueError(f"At the target's discount of 1, the source has no finite values. {error}") from None
    return found.with_look_ahead(True) if look_ahead else found


def _map(target: Model, source: MDP) -> SoftMap:
    factored, is_useful = factored_map(target, source)
    if factored is None or (not is_useful and tuple(factored.axes) == ("state",)):
        return _tabular_map(listed(target), source)
    # A table may still have a map onto bisimilar states, which is optimal. In a large one, that takes long to find.
    if target.declares_structure or (is_useful and target.n_states > FEW_STATES) or factored.residual < 1e-9:
        return factored
    return _bisimilar_map(listed(target), source, by_name=is_useful) or factored


def _bisimilar_map(target: MDP, source: MDP, by_name: bool = False) -> SoftMap | None:
    units = reward_units(target, source, Rewards.of(target), Rewards.of(source))
    found = (candidates.bisimilar_map(target, source, unit, by_name) for unit in reversed(units))
    return next(filter(None, found), None)


def _tabular_map(target: MDP, source: MDP) -> SoftMap:
    """The first that exists, from the map that says most about the two models to the one that says least."""
    if found := _bisimilar_map(target, source):
        return found
    FITTED_ENTRIES.enforce(
        target.n_states * source.n_states,
        f"Without shared features, a map from {target.n_states:,} states onto {source.n_states:,}",
        "Give both models numeric features of the same names, or use a smaller source.",
    )
    units, named = reward_units(target, source, Rewards.of(target), Rewards.of(source)), named_matching(target, source)
    matchings = [named] if named else []
    if not named or target.actions == tuple(range(target.n_actions)):  # Actions that have only numbers may be any.
        closest = closest_matching(target, source, units[0], candidates.reward_weight(target, source))
        matchings = list(dict.fromkeys([closest, *matchings]))
    exact = (candidates.exact_map(target, source, unit, matching) for unit in reversed(units) for matching in matchings)
    return next(filter(None, exact), None) or candidates.slowed_map(target, source, units[0], matchings[0])
