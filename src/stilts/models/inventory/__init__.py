"""The models that can be reached from here: where each runs, and what it can do."""
