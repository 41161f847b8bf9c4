"""Sorg and Singh's Cat-and-Mouse. Importing this package registers it with Gymnasium as "CatAndMouse-v0"."""

import gymnasium

from domains.cat_and_mouse.environment import CatAndMouse
from domains.cat_and_mouse.evaluation import average_reward, chase

ENV_ID = "CatAndMouse-v0"
gymnasium.register(ENV_ID, entry_point="domains.cat_and_mouse:CatAndMouse")

__all__ = ["ENV_ID", "CatAndMouse", "average_reward", "chase"]
