"""Total rewards: discount 1 without a horizon, where loops need care and residuals alone certify nothing."""
