"""Load plans: worked out on the model, then tried for real."""
