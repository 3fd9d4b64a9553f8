"""`hdst bench`: how long a frame takes through each interface, beside the peers."""
