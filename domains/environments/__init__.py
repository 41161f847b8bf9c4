"""Our models as Gymnasium environments, for other libraries' agents. Gymnasium is imported on first use."""

from typing import TYPE_CHECKING, Any

from abstraction import FactoredMDP, InputError, Model
from abstraction.tabular import listed

if TYPE_CHECKING:
    from domains.environments.model_env import ModelEnv
    from domains.environments.wrapper import AbstractObservations

__all__ = ["abstract_observations", "as_env"]


def as_env(model: Any) -> "ModelEnv":
    """A Gymnasium environment that samples a model, or the abstract MDP of an abstraction.

    A tabular model is observed as the state's number (Discrete), and a factored one as the position of each feature's
    value (MultiDiscrete). `info["action_mask"]` marks the legal actions. An illegal one is replaced by the first legal
    action, so the optimal values are the model's. The horizon truncates the episode.
    """
    from domains.environments.model_env import FactoredEnv, TabularEnv

    model = getattr(model, "mdp", model)
    if not isinstance(model, Model):
        raise InputError(f"Expected a model or an abstraction, not {type(model).__name__}; use domains.load(...).")
    return FactoredEnv(model) if isinstance(model, FactoredMDP) else TabularEnv(listed(model))


def abstract_observations(env: Any, abstraction: Any, *, by_feature: bool = False) -> "AbstractObservations":
    """Wrap an environment so that the agent observes the number of its state's block, as in the abstract MDP.

    Args:
        env: From `as_env`, or any environment whose observations are the numbers of a model's states.
        abstraction: An abstraction or projection, what `gata.fit` learned, or a list of feature names.
        by_feature: Observe each kept feature (MultiDiscrete) instead of one number, however many blocks there are.
    """
    from domains.environments.wrapper import AbstractObservations

    return AbstractObservations(env, abstraction, by_feature)
