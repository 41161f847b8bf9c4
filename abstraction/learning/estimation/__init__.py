"""Models from observed steps: counting them, testing which features matter, and what the counts leave uncertain."""
