"""Converts Llama, SmolLM3 and SmolVLM safetensors checkpoints to GGUF, with numpy alone."""
