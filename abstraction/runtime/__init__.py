"""What every algorithm leans on: errors, limits, compiled kernels, progress and work counts."""
