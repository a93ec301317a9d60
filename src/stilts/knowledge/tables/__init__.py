"""Data files as one SQL table. `loading` is the way in, and `query` answers questions."""
