"""Use cases. This layer owns every transaction."""
