"""What tabular and factored models share, and the tabular model itself."""
