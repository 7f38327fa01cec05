"""The panels. Each renders the state and talks to no other."""
