"""`polyglue tune`: a search over settings, and a test of its winner on what it never saw."""
