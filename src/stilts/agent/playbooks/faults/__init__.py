"""How `repair` shows a fault, finds it, and proposes mends."""
