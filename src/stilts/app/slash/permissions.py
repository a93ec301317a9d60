"""Commands for what may run unasked."""
