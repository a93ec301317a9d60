"""Running task files on a model, and scoring the results."""
