"""The pages that list, edit and import rates."""
