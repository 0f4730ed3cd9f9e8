"""The cost model, in three levels.

`statistics`, `selectivity`, `cardinality` and `estimator` say how much work a plan is. `metrics`
says how long an engine takes for that work. `goals` says what time and storage are worth.
"""
