"""Commands on stdin and events on stdout, one JSON object a line."""
