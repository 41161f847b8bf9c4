"""Our models as Gymnasium environments, for other libraries' agents. Gymnasium is imported on first use."""

from typing import TYPE_CHECKING, Any

from abstraction import InputError, Model

if TYPE_CHECKING:
    from domains.environments.model_env import ModelEnv
    from domains.environments.wrapper import AbstractObservations

__all__ = ["abstract_observations", "as_env"]


def as_env(model: Any) -> "ModelEnv":
    """Returns a Gymnasium environment that samples a model, or the abstract MDP of an abstraction.

    A table is observed as the state's number (Discrete), and a factored model as the position of each feature's value
    (MultiDiscrete). `action_masks()` marks the legal actions. An illegal one is replaced by the first legal action, so
    the optimal values are the model's. The step into a terminal state terminates the episode; the horizon truncates it.

    A step pays the expected reward, and one that ends the episode repeats the observation. The info has `action_mask`,
    `action_taken` and, under a horizon, `steps_to_go`. `reset(options={"state": ...})` chooses the start, by number or
    by features. The environment can be pickled, as vectorised environments need.

    Example:
        >>> import domains
        >>> as_env(domains.load("gridworld:size=5,distractors=1")).observation_space
        MultiDiscrete([5 5 2])
    """
    from domains.environments.model_env import ModelEnv

    model = getattr(model, "mdp", model)
    if not isinstance(model, Model):
        raise InputError(f"Expected a model or an abstraction, not {type(model).__name__}; use domains.load(...).")
    return ModelEnv(model)


def abstract_observations(env: Any, abstraction: Any, *, by_feature: bool = False) -> "AbstractObservations":
    """Returns the environment, wrapped so that the agent observes the number of its state's block.

    Under a homomorphism the agent's actions are the abstract MDP's too. The features are those of the model behind
    `as_env`, those of `state_of` for MiniGrid, and otherwise the discrete parts of an observation. These are named as
    in the abstraction's model, or else `observation`; `observation0`, `observation1` and so on; or by a Dict's keys,
    with nested keys joined by `_` and an array's entries numbered.

    Args:
        env: From `as_env`; a MiniGrid environment; or one that shows a state's number, or a Dict, Tuple or
            MultiDiscrete of its features.
        abstraction: An abstraction, what `gata.fit` learned, or a list of feature names.
        by_feature: Observe each kept feature (MultiDiscrete) instead of one number, however many blocks there are.
    """
    from domains.environments.wrapper import AbstractObservations

    return AbstractObservations(env, abstraction, by_feature)
