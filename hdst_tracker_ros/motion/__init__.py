"""How the camera moved, and where its pixels point."""
