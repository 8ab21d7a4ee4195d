"""Reads tables and labels files into a `Dataset`."""
