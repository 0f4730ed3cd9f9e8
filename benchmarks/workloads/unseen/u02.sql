SELECT o_clerk, count(DISTINCT o_custkey) AS customers
FROM orders
WHERE o_totalprice > $total
GROUP BY o_clerk
ORDER BY customers DESC, o_clerk
LIMIT 20
