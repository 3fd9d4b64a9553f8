"""Runs the networks without torch."""
