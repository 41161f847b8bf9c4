"""RDDL domains and instances as factored models. Needs the "rddl" extra."""

from domains.rddl.loading import family, load
from domains.rddl.sources import instances, names

__all__ = ["family", "instances", "load", "names"]
