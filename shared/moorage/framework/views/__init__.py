"""What people ask of Moorage: `explain`, the tables of `state`, and `doctor`'s findings."""
