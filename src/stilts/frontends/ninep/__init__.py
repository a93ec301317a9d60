"""Sessions as files, over 9P2000."""
