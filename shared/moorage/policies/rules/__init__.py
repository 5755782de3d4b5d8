"""PlacementRules: conditions and scores written in CEL."""
