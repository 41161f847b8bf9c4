"""Steps 1 to 4 of GATA: find the features that each source needs, and keep those that enough sources need."""

from collections.abc import Iterable

from abstraction.model import Model, checked_model
from abstraction.partitions import FIVE_CLASSES
from abstraction.runtime.arguments import checked_amount, checked_count
from abstraction.runtime.errors import InputError, unknown
from abstraction.runtime.progress import report
from gata.demands import VALUE_SCHEMES
from gata.discovery.learning import Learning
from gata.discovery.source import Source
from gata.learned import LearnedFeatures, LearnedTree, matching_names
from gata.trees.fitting import fit_tree

SCHEMES = (*FIVE_CLASSES, "homomorphism", "structure")
"""The schemes that `fit` takes."""


def fit(
    sources: Iterable[Model] | Model = (),
    scheme: str = "q_star",
    *,
    epsilon: float = 0,
    votes: int = 1,
    tree: bool = False,
    learn: Learning | bool = False,
) -> LearnedFeatures:
    """Learn from solved tasks which features matter.

    Args:
        sources: Tabular or factored models. Features are matched by name, or by group; their ranges may differ.
        scheme: One of `SCHEMES`. "structure" ignores the sources, and keeps whatever the target's rewards, legal
            actions and ends depend on.
        epsilon: Drop features for as long as any two merged states meet the scheme's condition within this.
        votes: Keep a feature if at least this many sources need it. With 1 that is the paper's union.
        tree: Learn a decision tree that says which features matter in which context. Under pi_star it holds actions.
        learn: Run Q-learning on the sources in place of solving them: True, or a `Learning` with its settings.
    """
    epsilon, learning = checked_amount(epsilon, "epsilon"), Learning() if learn is True else learn or None
    _check_options(scheme, epsilon, checked_count(votes, "`votes`"), tree, learning)
    if scheme == "structure":
        return LearnedFeatures(scheme, ())
    models = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if len(models) < votes:
        raise InputError(f"There are {len(models)} sources; give at least {votes}, or use the scheme 'structure'.")
    solved: Iterable[Source] = (Source(checked_model(model, "A source"), scheme, epsilon, learning) for model in models)
    if not tree:  # One source's table at a time is enough.
        return Ballot.of(solved, len(models)).result(scheme, votes, epsilon)
    solved = list(solved)
    learned = Ballot.of(solved, len(models)).result(scheme, votes, epsilon)
    return LearnedTree(**vars(learned), tree=fit_tree(solved, {*learned.features, *learned.members}))


class Ballot:
    """Step 4: the votes of the sources so far."""

    def __init__(self) -> None:
        self.votes: dict[str, int] = {}
        self.groups: dict[str, str] = {}
        self.n_sources = 0

    @classmethod
    def of(cls, sources: Iterable[Source], total: int) -> "Ballot":
        ballot = cls()
        for source in sources:
            report("Abstracting the sources", ballot.n_sources, total)
            ballot.count(source)
        report("Abstracting the sources", total, total)
        return ballot

    def count(self, source: Source) -> None:
        """Add a source's votes. Where it could do with either of two features, it votes for the one already wanted."""
        matches = matching_names(source.model)
        wanted = {name for name, match in matches.items() if self.votes.get(match)}
        needed = {matches[name] for name in source.features(prefer=wanted)}
        self.votes |= {match: self.votes.get(match, 0) + (match in needed) for match in matches.values()}
        self.groups |= {name: match for name, match in matches.items() if name != match}
        self.n_sources += 1

    def result(self, scheme: str, threshold: int, epsilon: float = 0.0) -> LearnedFeatures:
        kept = tuple(name for name, count in self.votes.items() if count >= threshold)
        members = tuple(name for name, group in self.groups.items() if self.votes[group] >= threshold)
        return LearnedFeatures(scheme, kept, members, tuple(self.votes.items()), self.n_sources, epsilon)


def _check_options(scheme: str, epsilon: float, votes: int, tree: bool, learning: object) -> None:
    if scheme not in SCHEMES:
        raise unknown("scheme", scheme, SCHEMES)
    if not isinstance(learning, Learning | None):
        raise InputError(f"`learn` is {learning!r}; give True, or settings such as gata.Learning(steps=100_000).")
    options = [
        ("epsilon", epsilon, ("model", *VALUE_SCHEMES)),
        ("learn", learning, VALUE_SCHEMES),
        ("tree", tree, FIVE_CLASSES),
    ]
    for name, given, schemes in options:
        if given and scheme not in schemes:
            raise InputError(f"The scheme {scheme!r} does not take `{name}`; choose from {', '.join(schemes)}.")
    if tree and votes > 1:
        raise InputError("A tree keeps whatever any source needs in a context; leave out `votes`.")
