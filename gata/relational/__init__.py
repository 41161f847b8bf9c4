"""Relational features, which carry over between tasks of different size, and a policy learned over them."""
