SELECT l_shipmode, sum(l_quantity), count(DISTINCT l_suppkey)
FROM lineitem, supplier, nation, region
WHERE l_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
  AND r_name = '$region' AND l_shipdate BETWEEN DATE '$year-01-01' AND DATE '$year-12-31'
GROUP BY 1
ORDER BY 1
