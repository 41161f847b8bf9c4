"""The joint actions: every setting of the action fluents that max-nondef-actions and the constraints may allow."""

from collections.abc import Mapping, Sequence

import numpy as np

from abstraction import InputError
from abstraction.runtime import Limit
from domains.rddl.formulas.intervals import Interval, bounds
from domains.rddl.formulas.nodes import Expression, Node, bits

JOINT_ACTIONS = Limit("MDP_TRANSFER_MAX_JOINT_ACTIONS", 20_000, "joint actions or more")


def joint_actions(fluents: Mapping[str, Node], constraints: Sequence[Node], most: int) -> dict[str, int]:
    """The mask of each joint action by its name, those that set the fewest fluents first.

    Fluents are settled one at a time, and a partial setting is dropped once some constraint is bound to fail.
    """
    masks, counts = np.array([0], dtype=object), np.zeros(1, int)
    settled: dict[Node, Interval] = {}
    for fluent in fluents.values():
        growing = np.flatnonzero(counts < most)
        options = [1 << bit for bit in bits(fluent.options)]
        JOINT_ACTIONS.enforce(len(growing) * len(options) // 100, "This RDDL instance")  # Before memory is taken.
        added = np.repeat(np.arange(len(options) + 1), [len(masks)] + [len(growing)] * len(options))
        origin = np.concatenate([np.arange(len(masks)), np.tile(growing, len(options))])
        masks = np.concatenate([masks, *[masks[growing] | option for option in options]])
        counts = counts[origin] + (added > 0)
        settled = {node: (values[origin],) * 2 for node, (values, _) in settled.items()}
        if touched := [constraint for constraint in constraints if constraint.options & fluent.options]:
            values = added if fluent.kind == "object" else np.array(fluent.about, dtype=float)[added]
            settled[fluent] = values, values
            known, keep = dict(settled), np.ones(len(masks), bool)
            for constraint in touched:
                keep &= bounds(constraint, known)[1] > 0
            masks, counts = masks[keep], counts[keep]
            settled = {node: (values[keep],) * 2 for node, (values, _) in settled.items()}
        JOINT_ACTIONS.enforce(len(masks), "This RDDL instance", "Lower max-nondef-actions, or take a smaller instance.")
    if not len(masks):
        raise InputError("no joint action meets the preconditions and max-nondef-actions")

    settings = [_setting(name, value) for name, fluent in fluents.items() for value in fluent.about[1:]]
    idle = "(none)" if "noop" in fluents else "noop"
    ordered = sorted(masks, key=lambda mask: (mask.bit_count(), *bits(mask)))
    return {" + ".join(settings[bit] for bit in bits(mask)) or idle: mask for mask in ordered}


def _setting(name: str, value: Expression) -> str:
    return name if value is True else f"~{name}" if value is False else f"{name}={value}"
