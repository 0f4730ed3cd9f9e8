SELECT DISTINCT lower(p_container) || '/' || split_part(p_type, ' ', 1) AS label
FROM partsupp, supplier, part
WHERE ps_suppkey = s_suppkey AND ps_partkey = p_partkey
  AND p_mfgr IN ('Manufacturer#1', 'Manufacturer#4') AND s_phone LIKE '$code-%'
  AND ps_supplycost * 10 < p_retailprice
ORDER BY label
