"""Causal graphs: reading them, and what follows from them."""
