"""What a map promises: bounds on its lifted values, open-loop values, and rounding to a discrete homomorphism."""
