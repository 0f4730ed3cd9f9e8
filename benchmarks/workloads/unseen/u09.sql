SELECT year(o_orderdate), sum(l_extendedprice * l_tax)
FROM orders, lineitem
WHERE o_clerk = 'Clerk#000000$clerk' AND l_orderkey = o_orderkey
  AND (l_returnflag = 'R' OR l_shipmode IN ('AIR', 'REG AIR'))
GROUP BY 1
ORDER BY 1
