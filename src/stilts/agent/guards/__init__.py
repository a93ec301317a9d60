"""Small, switchable checks on the free loop."""
