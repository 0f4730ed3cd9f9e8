-- Forecasting revenue change
SELECT coalesce(sum(l_extendedprice * l_discount), 0)
FROM lineitem$all
WHERE l_shipdate >= DATE '$start' AND l_shipdate < DATE '$end'
  AND l_discount BETWEEN $discount - 0.01 AND $discount + 0.01 AND l_quantity < $quantity
