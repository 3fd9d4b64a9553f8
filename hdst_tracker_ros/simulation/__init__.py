"""Simulated flights: the source of the demo and the oracle of the tests."""
