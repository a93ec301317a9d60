"""Sessions as chats: with options of their own, shown as turns, and open only while in use."""
