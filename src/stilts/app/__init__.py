"""Configuration, and the wiring of the layers into a running Stilts."""
