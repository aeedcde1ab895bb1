"""What a fit rests on: influence, hidden groups, fragility, form, proof, and the verdict over them."""
