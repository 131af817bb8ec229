"""A scenario replayed against a running service, over HTTP."""
