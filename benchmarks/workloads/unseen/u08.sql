SELECT p_partkey, p_retailprice, min(ps_supplycost)
FROM part LEFT JOIN (
  partsupp JOIN supplier ON ps_suppkey = s_suppkey
    JOIN nation ON s_nationkey = n_nationkey AND n_name = '$nation') ON ps_partkey = p_partkey
WHERE p_container = 'JUMBO BOX' AND p_name LIKE '%$colour'
GROUP BY 1, 2
