"""What a call may do: policy, approvals and the sandbox."""
