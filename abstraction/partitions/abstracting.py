"""`abstract`: the partition of a model under a scheme."""

from numpy.typing import ArrayLike

from abstraction.model import Model, listed
from abstraction.partitions.abstraction import Abstraction
from abstraction.partitions.blocks.labels import checked_labels
from abstraction.partitions.blocks.quotient import checked_weights
from abstraction.partitions.outcomes import best_within_size, smallest_within_loss
from abstraction.partitions.schemes import Partitioner, Scheme, checked_scheme
from abstraction.planning import Solution
from abstraction.runtime.arguments import checked_amount, checked_count
from abstraction.runtime.errors import InputError


def abstract(
    mdp: Model,
    scheme: Scheme,
    *,
    epsilon: float = 0,
    weights: ArrayLike | None = None,
    max_loss: float | None = None,
    max_states: int | None = None,
    solution: Solution | None = None,
) -> Abstraction:
    """Merge the states that `scheme` takes to be alike.

    Args:
        mdp: The ground model.
        scheme: One of `SCHEMES`, or a function from a model to a label for each state.
        epsilon: Any two states of a block meet the scheme's condition within this.
        weights: How much each state counts in its block's averages; see `Abstraction`.
        max_loss: Choose epsilon, for the fewest blocks found whose lifted policy has a certified loss of at most this.
        max_states: Choose epsilon, for the least loss found with at most this many blocks.
        solution: `precise(mdp)`, to share one solve among many calls.
    """
    ground, epsilon = listed(mdp), checked_amount(epsilon, "epsilon")
    partitioner = Partitioner(ground, checked_weights(weights, ground), solution)
    requests = (epsilon > 0) + (max_loss is not None) + (max_states is not None)
    if requests > 1:
        raise InputError("`max_loss` and `max_states` each choose epsilon; give only one of the three.")
    if callable(scheme):
        if requests:
            raise InputError("A function as scheme gives one partition; leave out epsilon, max_loss and max_states.")
        labels = checked_labels(scheme(ground), ground.n_states)
        return Abstraction.trusted(ground, labels, partitioner.weights, scheme=getattr(scheme, "__name__", "custom"))
    name = checked_scheme(scheme, approximate=requests > 0)
    if max_loss is not None:
        return smallest_within_loss(partitioner, name, checked_amount(max_loss, "max_loss"))
    if max_states is not None:
        return best_within_size(partitioner, name, checked_count(max_states, "`max_states`"))
    return partitioner.partition(name, epsilon)
