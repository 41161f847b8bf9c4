"""The transition table of a factored model, over all states or those reachable from the start."""
