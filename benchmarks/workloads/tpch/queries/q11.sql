-- Important stock identification
SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth
FROM partsupp$all, supplier, nation
WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = '$nation'
GROUP BY ps_partkey
HAVING sum(ps_supplycost * ps_availqty) > (
  SELECT sum(ps_supplycost * ps_availqty) * $fraction FROM partsupp$all, supplier, nation
  WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = '$nation')
ORDER BY worth DESC, ps_partkey
