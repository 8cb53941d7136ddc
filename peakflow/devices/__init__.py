"""Which devices this machine has, who they are, and what they can do at most."""
