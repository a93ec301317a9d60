"""Documents as passages that can be cited. `reading` is the way in; each format has a file."""
