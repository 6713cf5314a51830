"""Target records: what they hold, the known ones, and the detection of this machine's."""
