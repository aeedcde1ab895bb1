"""The lessons' data, and the computations behind their figures and claims."""
