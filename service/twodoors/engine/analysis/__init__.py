"""Folding the ledger into small sums in the background, and reporting from them."""
