-- Pricing summary report
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
  sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
  avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
FROM lineitem$all
WHERE l_shipdate <= DATE '$date'
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus
