"""Experiments, decisions, rewards and their rules. No I/O."""
