"""Synthetic traffic: what a policy would earn, before real visitors meet it."""
