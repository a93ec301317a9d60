"""Long-term memory: short statements that outlive a session."""
