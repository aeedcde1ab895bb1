"""Files and frames become batches of columns, with each row's position and label."""
