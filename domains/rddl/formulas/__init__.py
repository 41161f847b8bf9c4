"""Ground RDDL expressions: how they are built, bounded and evaluated."""
