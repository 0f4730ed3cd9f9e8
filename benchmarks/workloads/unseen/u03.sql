SELECT s_name, s_phone
FROM supplier
WHERE NOT EXISTS (
  FROM partsupp, part
  WHERE ps_suppkey = s_suppkey AND ps_partkey = p_partkey AND p_mfgr = 'Manufacturer#$maker'
    AND ps_availqty > 5000 AND p_size > 30)
