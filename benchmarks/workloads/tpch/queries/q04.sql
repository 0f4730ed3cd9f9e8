-- Order priority checking
SELECT o_orderpriority, count(*)
FROM orders
WHERE o_orderdate >= DATE '$start' AND o_orderdate < DATE '$end'
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY o_orderpriority
ORDER BY o_orderpriority
