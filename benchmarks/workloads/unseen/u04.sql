SELECT lines, count(*)
FROM (SELECT count(*) AS lines FROM lineitem WHERE l_discount >= $discount GROUP BY l_orderkey)
GROUP BY 1
ORDER BY 1
