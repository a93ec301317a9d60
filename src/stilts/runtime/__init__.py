"""Model files on disk, and the managed server that runs them."""
