"""AnchorFormer-UAV in torch, and its training."""
