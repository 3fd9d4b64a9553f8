"""AnchorFormer-UAV: one target, followed by its looks and its motion."""
