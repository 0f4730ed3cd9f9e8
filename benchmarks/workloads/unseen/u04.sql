SELECT n_name, role, count(*), sum(balance)
FROM nation, (
  SELECT 'customer' AS role, c_acctbal AS balance, c_nationkey AS nation FROM customer
  UNION ALL SELECT 'supplier', s_acctbal, s_nationkey FROM supplier)
WHERE nation = n_nationkey AND balance < -$debt
GROUP BY 1, 2
