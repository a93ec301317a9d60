"""How much memory a model needs, whether that much is free, and which settings would fit."""
