SELECT c_name, max(o_orderdate)
FROM customer JOIN nation ON c_nationkey = n_nationkey
  LEFT JOIN orders ON o_custkey = c_custkey AND o_orderstatus = 'O'
WHERE c_acctbal > 9000 AND n_name = '$nation'
GROUP BY c_custkey, c_name
