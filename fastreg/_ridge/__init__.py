"""Floor 5: ridge regression on LAPACK."""
