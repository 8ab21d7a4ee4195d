"""Feature selection. Every method sees training and validation rows only."""
