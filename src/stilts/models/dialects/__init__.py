"""Reading thinking, prose and tool calls out of a reply, in any model family's syntax."""
