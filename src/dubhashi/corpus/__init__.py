"""Files to pairs: readers, filters, splits and word alignment."""
