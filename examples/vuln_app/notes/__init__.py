"""A small notes API with seeded flaws, for trying `redan audit`. Do not deploy it."""
