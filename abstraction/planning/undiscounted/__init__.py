"""Total rewards: discount 1 without a horizon, where end components need care and residuals alone certify nothing."""
