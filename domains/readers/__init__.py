"""Readers for the models that users already have."""
