"""What can still happen from a state, and which of its features can still matter."""
