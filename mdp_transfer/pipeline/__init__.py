"""`transfer`, and the methods that it knows by name."""

from mdp_transfer.pipeline.methods import find_method, register_method
from mdp_transfer.pipeline.transferring import Transfer, baselines, transfer

__all__ = ["Transfer", "baselines", "find_method", "register_method", "transfer"]
