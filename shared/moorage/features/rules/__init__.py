"""PlacementRules: filters and scores that users write in CEL. See docs/rules.md."""
