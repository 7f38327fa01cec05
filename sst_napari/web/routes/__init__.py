"""The routes. `guard` has settled who is asking before any of them runs."""
