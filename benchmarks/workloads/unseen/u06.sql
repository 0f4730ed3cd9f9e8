SELECT l_shipinstruct, count_if(l_receiptdate > l_commitdate), count(*), avg(l_tax), min(l_receiptdate)
FROM lineitem
WHERE year(l_commitdate) = $year
GROUP BY 1
