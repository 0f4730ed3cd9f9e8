-- Small-quantity-order revenue
SELECT coalesce(sum(l_extendedprice), 0) / 7.0
FROM lineitem$all, part
WHERE p_partkey = l_partkey AND p_brand = '$brand' AND p_container = '$container'
  AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)
