SELECT c_name, n_name, o_orderdate
FROM lineitem, orders, customer, nation
WHERE l_partkey = $part AND l_quantity >= 20 AND l_orderkey = o_orderkey AND o_custkey = c_custkey
  AND c_nationkey = n_nationkey
