"""The client for Model Context Protocol servers."""
