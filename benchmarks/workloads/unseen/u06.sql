SELECT CASE WHEN o_totalprice < 50000 THEN 'small' WHEN o_totalprice < 250000 THEN 'medium'
    ELSE 'large' END,
  o_orderstatus, count(*), avg(o_totalprice)
FROM orders
WHERE o_orderdate > DATE '$day'
GROUP BY 1, 2
