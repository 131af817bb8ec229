"""Checking, moving and removing stored data."""
