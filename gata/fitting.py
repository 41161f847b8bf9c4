"""Steps 1 to 4 of GATA: find the features that each source needs, and keep those that enough sources need."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, overload

from abstraction import SCHEMES, InputError, Model, Scheme
from abstraction.core import checked_sources
from abstraction.runtime import checked_amount, checked_count, report
from abstraction.schemes import SchemeLike, ValueScheme, as_scheme
from gata.discovery.learning import Learning
from gata.discovery.source import Source
from gata.discovery.trees import fit_tree
from gata.evidence.environments import with_estimates
from gata.evidence.findings import Finding
from gata.learned import LearnedFeatures, LearnedTree, matching_names
from gata.relational.learned import LearnedPolicy
from gata.relational.selection import fit_relational


@overload
def fit(
    sources: Iterable[Model] | Model, scheme: SchemeLike | None = ..., *, relational: Literal[True]
) -> LearnedPolicy: ...
@overload
def fit(
    sources: Any = ...,
    scheme: SchemeLike | None = ...,
    *,
    epsilon: float | None = ...,
    votes: int = ...,
    tree: bool = ...,
    learn: Learning | bool = ...,
    steps: int | None = ...,
    seed: int = ...,
) -> LearnedFeatures: ...
def fit(
    sources: Any = (),
    scheme: SchemeLike | None = None,
    *,
    epsilon: float | None = None,
    votes: int = 1,
    tree: bool = False,
    learn: Learning | bool = False,
    relational: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> LearnedFeatures | LearnedPolicy:
    """Learn from solved tasks which features matter.

    Args:
        sources: Any models. Features are matched by name, or by group; their ranges may differ. In an
            estimate from a log, relevance is decided by statistical tests. A Gymnasium environment is run for `steps`.
        scheme: A name in `SCHEMES`, a `Scheme`, or a function from an MDP to a label for each state. By default
            "q_star". "structure" ignores the sources, and keeps what the target's rewards, legal actions and ends need.
        epsilon: Drop features for as long as any two merged states meet the scheme's condition within this.
        votes: Keep a feature if at least this many sources need it. With 1 that is the paper's union.
        tree: Learn a decision tree that says which features matter in which context. Under pi_star it holds actions.
        learn: Run Q-learning on the sources in place of solving them: True, or a `Learning` with its settings.
        relational: Choose from features such as "the share of its neighbours that run", which carry over to a task
            with other objects, and learn a policy over them. The scheme is then "pi_star".
        steps: The number of random steps to take in each source that is an environment. By default 100,000.
        seed: The seed of those steps.

    Returns:
        The learned `.features`. Their `.solve(target)` plans in the reduced target, and certifies the policy.

    Example:
        >>> import domains
        >>> fit([domains.load(f"color-counter:d={d}") for d in (3, 4)], "a_star").features
        ('X', 'Y')

    Reference:
        Walsh, Li and Littman, Transferring State Abstractions Between MDPs, 2006.
    """
    sources = with_estimates(sources, steps, seed)
    if relational:
        if as_scheme(scheme or "pi_star") is not SCHEMES["pi_star"] or epsilon or votes != 1 or tree or learn:
            raise InputError('Relational features take the scheme "pi_star" and no other option; leave those out.')
        if not (models := checked_sources(sources)):
            raise InputError("There are no sources; give at least one.")
        return fit_relational(models)
    chosen, learning = as_scheme("q_star" if scheme is None else scheme), Learning() if learn is True else learn or None
    epsilon = checked_amount(chosen.default_epsilon if epsilon is None else epsilon, "epsilon")
    _check_options(chosen, epsilon, checked_count(votes, "`votes`"), tree, learning)
    if not chosen.needs_sources:
        return LearnedFeatures(chosen.name, ())
    # Saved features hold only the scheme's name, which must not pass for that of another.
    name = chosen.name if type(SCHEMES.get(chosen.name, chosen)) is type(chosen) else f"own {chosen.name}"
    models = checked_sources(sources)
    if len(models) < votes:
        raise InputError(f"There are {len(models)} sources; give at least {votes}, or use the scheme 'structure'.")
    solved: Iterable[Source] = (Source(model, chosen, epsilon, learning) for model in models)
    if not tree:  # One source's table at a time is enough.
        return Ballot.of(solved, len(models)).result(name, votes, epsilon)
    solved = list(solved)
    learned = Ballot.of(solved, len(models)).result(name, votes, epsilon)
    return LearnedTree(**vars(learned), tree=fit_tree(solved, {*learned.features, *learned.members}))


class Ballot:
    """Step 4: the votes of the sources so far."""

    def __init__(self) -> None:
        self.votes: dict[str, int] = {}
        self.groups: dict[str, str] = {}
        self.findings: list[Finding] = []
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
        self.findings += source.findings
        self.n_sources += 1

    def result(self, scheme: str, threshold: int, epsilon: float = 0.0) -> LearnedFeatures:
        kept = tuple(name for name, count in self.votes.items() if count >= threshold)
        members = tuple(name for name, group in self.groups.items() if self.votes[group] >= threshold)
        votes, evidence = tuple(self.votes.items()), tuple(self.findings)
        return LearnedFeatures(scheme, kept, members, votes, self.n_sources, epsilon, evidence)


def _check_options(scheme: Scheme, epsilon: float, votes: int, tree: bool, learning: object) -> None:
    if not isinstance(learning, Learning | None):
        raise InputError(f"`learn` is {learning!r}; give True, or settings such as gata.Learning(steps=100_000).")
    options: list[tuple[str, object, Callable[[Scheme], bool]]] = [
        ("epsilon", epsilon, lambda scheme: scheme.approximate),
        ("learn", learning, lambda scheme: isinstance(scheme, ValueScheme)),
        ("tree", tree, lambda scheme: scheme.needs_sources),
    ]
    for name, given, takes in options:
        if given and not takes(scheme):
            others = ", ".join(other.name for other in SCHEMES.values() if takes(other))
            raise InputError(f"The scheme {scheme.name!r} does not take `{name}`; choose from {others}.")
    if tree and votes > 1:
        raise InputError("A tree keeps whatever any source needs in a context; leave out `votes`.")
