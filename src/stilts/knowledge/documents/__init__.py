"""Documents as passages that can be cited. `library` is the way in; each format has a file."""
