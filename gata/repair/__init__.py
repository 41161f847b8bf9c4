"""Step 5 of GATA and what follows it: reduce the target, plan, certify the policy, and add what is missing."""
