"""Formula text becomes terms, and terms become the design columns of a batch."""
