"""Projection onto features, and the certificate of a policy lifted from it."""
