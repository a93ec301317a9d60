"""Which model a turn goes to, and whether it may go there."""
