"""A model that grades calls in place of a person, once it has shown that it can."""
