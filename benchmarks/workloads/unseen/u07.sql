SELECT p_partkey, max(ps_supplycost) - min(ps_supplycost) AS spread, sum(ps_availqty)
FROM partsupp, part
WHERE ps_partkey = p_partkey AND p_brand = '$brand'
GROUP BY p_partkey
HAVING sum(ps_availqty) > 10000
ORDER BY spread DESC, p_partkey
LIMIT 50
