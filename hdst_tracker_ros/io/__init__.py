"""Bags, sequences and messages, to arrays and back. The node and replay share it."""
