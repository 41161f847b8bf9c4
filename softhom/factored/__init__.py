"""Factored maps: what is read from each model, how each feature is aligned, and coarse models to map onto."""
