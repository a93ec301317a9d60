"""What the server's own process runs: the embedded library, or the user's llama-server."""
