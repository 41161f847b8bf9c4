"""RDDL domains and instances as factored models. Needs the "rddl" extra."""

from domains.rddl.loading import load
from domains.rddl.sources import instances, names

__all__ = ["instances", "load", "names"]
