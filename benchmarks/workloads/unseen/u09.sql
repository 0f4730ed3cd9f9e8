SELECT p.p_brand, q.p_brand, count(*) AS times
FROM orders, lineitem a, lineitem b, part p, part q
WHERE o_orderdate = DATE '$day' AND a.l_orderkey = o_orderkey AND b.l_orderkey = o_orderkey
  AND a.l_partkey = p.p_partkey AND b.l_partkey = q.p_partkey AND p.p_brand < q.p_brand
GROUP BY 1, 2
ORDER BY times DESC, 1, 2
LIMIT 10
