"""Context-specific relevance: a decision tree that says which features matter where."""
