"""Recordings through the pipeline, to files."""
