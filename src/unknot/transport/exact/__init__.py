"""Exact transport: a sort, a dense simplex, or column generation."""
