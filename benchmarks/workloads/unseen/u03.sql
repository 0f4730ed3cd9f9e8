SELECT p_partkey, p_name
FROM part
WHERE p_size = $size AND NOT EXISTS (
  FROM lineitem WHERE l_partkey = p_partkey AND l_returnflag = 'R' AND l_shipmode = '$mode')
