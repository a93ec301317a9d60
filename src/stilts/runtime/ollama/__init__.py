"""Finding an Ollama server, and starting one."""
