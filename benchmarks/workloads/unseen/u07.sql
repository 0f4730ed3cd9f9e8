SELECT n_name, count(*)
FROM customer, nation, (SELECT s_nationkey, max(s_acctbal) AS most FROM supplier GROUP BY 1)
WHERE c_nationkey = n_nationkey AND s_nationkey = n_nationkey AND c_acctbal > most - $margin
GROUP BY 1
