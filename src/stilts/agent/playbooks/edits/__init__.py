"""The kinds of edit that `change` can make. Each proposes; none writes."""
