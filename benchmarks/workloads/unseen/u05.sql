SELECT o_orderdate, p_name, s_name, l_quantity
FROM orders, lineitem, part, supplier
WHERE o_custkey = $customer AND l_orderkey = o_orderkey AND l_partkey = p_partkey
  AND l_suppkey = s_suppkey
