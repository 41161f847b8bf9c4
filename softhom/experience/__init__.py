"""Soft maps learned from observed steps, with no model of the target."""

from softhom.experience.batch import learn
from softhom.experience.learned_map import LearnedMap
from softhom.experience.online import OnlineLearner
from softhom.experience.steps import Experience, collect, learn_source

__all__ = ["Experience", "LearnedMap", "OnlineLearner", "collect", "learn", "learn_source"]
