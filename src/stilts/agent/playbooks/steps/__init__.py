"""Steps that several playbooks share."""
