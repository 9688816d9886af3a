"""The compiled loops, and the layout of their operands."""
