"""Plans to SQL. Terms travel as typed columns, and become text only in the result."""
