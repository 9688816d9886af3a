"""Numbers that compare a batch with the reference. They decide nothing."""
