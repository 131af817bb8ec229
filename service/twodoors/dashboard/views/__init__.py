"""The pages. Importing a module registers its routes."""
