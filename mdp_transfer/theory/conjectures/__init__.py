"""A claim, the search for its counterexample, and that counterexample as code."""
