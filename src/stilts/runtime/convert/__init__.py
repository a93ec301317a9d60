"""Converts Llama and SmolLM3 safetensors checkpoints to GGUF, with numpy alone."""
