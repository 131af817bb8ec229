"""A/B tests and recommendations that learn while they run."""
