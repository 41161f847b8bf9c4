"""Compare a compiled model with pyRDDLGym's simulator, along the simulator's episodes under random legal actions."""

from collections import defaultdict

import numpy as np

from domains.rddl.formulas.nodes import Builder
from domains.rddl.instance import ground_instance
from domains.rddl.parsing import lifted_model
from domains.rddl.sources import files_of


def _ours(name):
    fluent, _, objects = name.partition("___")
    return f"{fluent}({objects.replace('__', ',')})" if objects else fluent


class Simulator:
    """pyRDDLGym's simulator, in our names."""

    def __init__(self, source, seed):
        self.lifted = lifted_model(files_of(source))
        from pyRDDLGym.core.simulator import RDDLSimulator

        # It would not enforce the older section by itself.
        self.lifted.preconditions = [*self.lifted.preconditions, *self.lifted.ast.domain.constraints]
        self.inner = RDDLSimulator(self.lifted, rng=np.random.default_rng(seed))
        self.fluents = {
            _ours(name): name
            for fluent in self.lifted.action_fluents
            for name in self.lifted.variable_groundings[fluent]
        }

    def _tensors(self, action):
        settings = {}
        for setting in action.split(" + ") if action != "noop" else []:
            name, _, value = setting.lstrip("~").partition("=")
            if self.lifted.action_ranges[name.partition("(")[0]] == "int":
                settings[self.fluents[name]] = int(value)
            else:
                settings[self.fluents[name]] = self.lifted.object_to_index[value] if value else setting[0] != "~"
        return self.inner.prepare_actions_for_sim(settings)

    def allows(self, action):
        return self.inner.check_action_preconditions(self._tensors(action), silent=True)

    def reset(self):
        return {_ours(name): value for name, value in self.inner.reset()[0].items()}

    def step(self, action):
        state, reward, done = self.inner.step(self._tensors(action))
        done = done or not self.inner.check_state_invariants(silent=True)  # As its environment does.
        return {_ours(name): value for name, value in state.items()}, reward, done


def largest_deviation(model, source, n_steps, seed=0):
    """The largest z-score among the simulator's counts, given the model's exact chances. Inf if they cannot agree.

    There is a score for each value of each feature, for how likely each rule's outcomes were, and for the reward.
    """
    # From one seed, the choice of action would foretell the simulator's draws.
    simulator, rng = Simulator(source, seed), np.random.default_rng([seed, 1])
    steps, age = [], 0
    for _ in range(n_steps):
        if age == 0:
            state = simulator.reset()
        legal = model.legal(state)[0] if model.legal_terms else np.ones(model.n_actions, bool)
        probe, action = rng.integers(model.n_actions), rng.choice(np.flatnonzero(legal))
        if simulator.allows(model.actions[probe]) != legal[probe] or not simulator.allows(model.actions[action]):
            return np.inf
        after, reward, done = simulator.step(model.actions[action])
        steps.append((state, action, after, reward, done))
        state, age = after, 0 if done else (age + 1) % (model.horizon or 40)
    before, actions, after, rewards, done = zip(*steps, strict=True)
    before, after = ({name: [state[name] for state in states] for name in state} for states in (before, after))
    # Our episode is over in a state whose every step ends it.
    if (model.step(after, model.legal(after).argmax(axis=1), seed).ended != done).any():
        return np.inf
    scores = _transition_scores(model, model.space.encode(before), np.array(actions), model.space.encode(after))
    errors = np.array(rewards) - model.step(before, np.array(actions), seed).rewards
    if np.abs(errors).max() > 1e-9:
        # A random reward is compared by its mean; any other must be equal.
        if not ground_instance(simulator.lifted, Builder()).reward.is_random:
            return np.inf
        scores.append(errors.sum() / np.sqrt((errors**2).sum()))
    return np.abs(scores).max()


def _transition_scores(model, before, actions, after):
    tallies = defaultdict(lambda: np.array([0.0, 1.0]))  # Excess and variance, which starts at 1 to steady rare counts.
    unchanged = np.ones(before.shape, bool)
    for factor in model.factors:
        if not len(rows := np.flatnonzero(factor.actions[actions])):
            continue
        codes, chances = factor.at(before[:, rows])
        seen = after[np.ix_(factor.writes, rows)]
        unchanged[np.ix_(factor.writes, rows)] = False
        likelihood = (chances * (codes == seen[:, None]).all(axis=0)).sum(axis=0)
        if not likelihood.all():
            return [np.inf]
        mean = (chances**2).sum(axis=0)
        group = model.groups[model.feature_names[factor.writes[0]]]
        tallies[group] += (likelihood - mean).sum(), ((chances**3).sum(axis=0) - mean**2).sum()
        for place, feature in enumerate(factor.writes):
            for value in np.unique(codes[place]):
                chance = (chances * (codes[place] == value)).sum(axis=0)
                for key in (feature, value), (model.groups[model.feature_names[feature]], value):
                    if key[0] == feature or len(factor.writes) == 1:  # Only independent counts may be pooled.
                        tallies[key] += ((seen[place] == value) - chance).sum(), (chance * (1 - chance)).sum()
    if (before != after)[unchanged].any():
        return [np.inf]
    return [excess / np.sqrt(variance) for excess, variance in tallies.values()]
