"""Model servers and call dialects, behind the one Model protocol."""
