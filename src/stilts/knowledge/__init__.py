"""What Stilts can look up in a workspace."""
