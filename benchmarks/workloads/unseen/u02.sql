SELECT o_orderkey, c_name, o_totalprice
FROM orders, customer
WHERE o_custkey = c_custkey AND o_orderstatus = 'O' AND c_mktsegment = '$segment'
ORDER BY o_totalprice DESC, o_orderkey
LIMIT 25 OFFSET 50
