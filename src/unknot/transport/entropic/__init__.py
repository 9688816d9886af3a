"""Entropic transport: Sinkhorn's iteration, and the Gibbs kernel that it works on."""
