"""Features, rules, terms and the model that they make."""
