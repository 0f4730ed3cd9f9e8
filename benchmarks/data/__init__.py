"""Each workload as the data and the queries that an experiment names."""
