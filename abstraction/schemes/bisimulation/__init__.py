"""The schemes defined by rewards and transitions alone: "model" and "homomorphism"."""
