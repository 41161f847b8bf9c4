"""Planning on factored models, with or without their table."""
