-- Global sales opportunity
SELECT substring(c_phone, 1, 2) AS code, count(*), sum(c_acctbal)
FROM customer$all
WHERE substring(c_phone, 1, 2) IN ($codes)
  AND c_acctbal > (
    SELECT avg(c_acctbal) FROM customer$all
    WHERE c_acctbal > 0 AND substring(c_phone, 1, 2) IN ($codes))
  AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)
GROUP BY code
ORDER BY code
