"""An agent harness that gets real work out of small local language models."""
