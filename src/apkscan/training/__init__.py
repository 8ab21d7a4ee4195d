"""Trains, evaluates and compares models. Needs the `train` extra."""
