"""The relevance and coherence paper's system, at the size that the paper states."""
