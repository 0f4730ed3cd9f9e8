-- Promotion effect
SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
  / sum(l_extendedprice * (1 - l_discount))
FROM lineitem$all, part
WHERE l_partkey = p_partkey AND l_shipdate >= DATE '$start' AND l_shipdate < DATE '$end'
