"""Opens format 1, through frozen copies of the code that predicted from it.

Format 1 stored each object's attributes and relied on constants in the code. Those constants are
repeated here, and must never change. Nothing here fits: a refitted model is a present-day one.
"""

from unknot.persist.format1._tables import StoredTableModel

__all__ = ["StoredTableModel"]
