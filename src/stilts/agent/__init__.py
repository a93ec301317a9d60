"""Running a turn: the session, the free loop, its guards, and the playbooks."""
