"""The search for the map whose lifted policy is worth most."""
