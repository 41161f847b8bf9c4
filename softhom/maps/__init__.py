"""A soft map, how its source is restated, and the values and policy that it lifts."""
