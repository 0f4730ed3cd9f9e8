"""The eight tables, and what a row of each says in the ontology's terms."""

VIEWS = {
    "region": "?region a :Region ; :regionKey ?r_regionkey ; :name ?r_name ; :comment ?r_comment .",
    "nation": """
        ?nation a :Nation ; :nationKey ?n_nationkey ; :name ?n_name ; :comment ?n_comment ;
          :region ?region .
        ?region :regionKey ?n_regionkey .""",
    "supplier": """
        ?supplier a :Supplier ; :supplierKey ?s_suppkey ; :name ?s_name ; :address ?s_address ;
          :phone ?s_phone ; :accountBalance ?s_acctbal ; :comment ?s_comment ; :nation ?nation .
        ?nation :nationKey ?s_nationkey .""",
    "customer": """
        ?customer a :Customer ; :customerKey ?c_custkey ; :name ?c_name ; :address ?c_address ;
          :phone ?c_phone ; :accountBalance ?c_acctbal ; :marketSegment ?c_mktsegment ;
          :comment ?c_comment ; :nation ?nation .
        ?nation :nationKey ?c_nationkey .""",
    "part": """
        ?part a :Part ; :partKey ?p_partkey ; :name ?p_name ; :manufacturer ?p_mfgr ;
          :brand ?p_brand ; :partType ?p_type ; :size ?p_size ; :container ?p_container ;
          :retailPrice ?p_retailprice ; :comment ?p_comment .""",
    "partsupp": """
        ?offer a :Offer ; :offerPartKey ?ps_partkey ; :offerSupplierKey ?ps_suppkey ;
          :availableQuantity ?ps_availqty ; :supplyCost ?ps_supplycost ; :comment ?ps_comment ;
          :part ?part ; :supplier ?supplier .
        ?part :partKey ?ps_partkey .
        ?supplier :supplierKey ?ps_suppkey .""",
    "orders": """
        ?order a :Order ; :orderKey ?o_orderkey ; :orderStatus ?o_orderstatus ;
          :totalPrice ?o_totalprice ; :orderDate ?o_orderdate ; :orderPriority ?o_orderpriority ;
          :clerk ?o_clerk ; :shipPriority ?o_shippriority ; :comment ?o_comment ;
          :customer ?customer .
        ?customer :customerKey ?o_custkey .""",
    "lineitem": """
        ?line a :LineItem ; :lineOrderKey ?l_orderkey ; :lineNumber ?l_linenumber ;
          :quantity ?l_quantity ; :extendedPrice ?l_extendedprice ; :discount ?l_discount ;
          :tax ?l_tax ; :returnFlag ?l_returnflag ; :lineStatus ?l_linestatus ;
          :shipDate ?l_shipdate ; :commitDate ?l_commitdate ; :receiptDate ?l_receiptdate ;
          :shipInstructions ?l_shipinstruct ; :shipMode ?l_shipmode ; :comment ?l_comment ;
          :order ?order ; :part ?part ; :supplier ?supplier .
        ?order :orderKey ?l_orderkey .
        ?part :partKey ?l_partkey .
        ?supplier :supplierKey ?l_suppkey .""",
}
TABLES = tuple(VIEWS)
PRIMARY_KEYS = {
    "region": ("r_regionkey",),
    "nation": ("n_nationkey",),
    "supplier": ("s_suppkey",),
    "customer": ("c_custkey",),
    "part": ("p_partkey",),
    "partsupp": ("ps_partkey", "ps_suppkey"),
    "orders": ("o_orderkey",),
    "lineitem": ("l_orderkey", "l_linenumber"),
}
# A table, its column, and the table whose primary key that holds.
FOREIGN_KEYS = (
    ("nation", "n_regionkey", "region"),
    ("supplier", "s_nationkey", "nation"),
    ("customer", "c_nationkey", "nation"),
    ("partsupp", "ps_partkey", "part"),
    ("partsupp", "ps_suppkey", "supplier"),
    ("orders", "o_custkey", "customer"),
    ("lineitem", "l_orderkey", "orders"),
    ("lineitem", "l_partkey", "part"),
    ("lineitem", "l_suppkey", "supplier"),
)
# The big tables, each with the amount that later schema versions rename, and late rows correct.
AMOUNTS = {
    "customer": "c_acctbal",
    "part": "p_retailprice",
    "partsupp": "ps_supplycost",
    "orders": "o_totalprice",
    "lineitem": "l_extendedprice",
}
