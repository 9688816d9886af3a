"""Scenarios, experiment files, the runner and the papers' tables: the work behind two commands."""
