"""GATA on models that were estimated from steps, where sampling noise makes every feature look relevant."""
