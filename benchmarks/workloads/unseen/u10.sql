SELECT DISTINCT substr(c_phone, 1, 2), lower(c_mktsegment)
FROM customer, orders
WHERE o_custkey = c_custkey AND o_orderdate = DATE '$day'
  AND regexp_matches(o_orderpriority, 'urgent|high', 'i')
