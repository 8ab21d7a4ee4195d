"""Runs the steps over many inputs, on local cores or on Ray."""
