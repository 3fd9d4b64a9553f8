"""Trains the networks. Nothing else imports torch."""
