SELECT year(o_orderdate), month(o_orderdate), count(*), max(o_totalprice)
FROM orders, customer, nation, region
WHERE o_orderpriority = '$priority' AND o_custkey = c_custkey AND c_nationkey = n_nationkey
  AND n_regionkey = r_regionkey AND r_name = '$region'
GROUP BY 1, 2
ORDER BY 1, 2
