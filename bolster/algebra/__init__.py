"""The one plan that the parser builds, the rewriter and optimizer change, and SQL is made from."""
