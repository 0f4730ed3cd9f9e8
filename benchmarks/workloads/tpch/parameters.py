"""The substitution parameters of each query, in the ranges of the TPC-H specification."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random

REGIONS = ("AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST")
_NATIONS_BY_REGION = (
    "ALGERIA,ETHIOPIA,KENYA,MOROCCO,MOZAMBIQUE",
    "ARGENTINA,BRAZIL,CANADA,PERU,UNITED STATES",
    "INDIA,INDONESIA,JAPAN,CHINA,VIETNAM",
    "FRANCE,GERMANY,ROMANIA,RUSSIA,UNITED KINGDOM",
    "EGYPT,IRAN,IRAQ,JORDAN,SAUDI ARABIA",
)
REGION_OF = {
    nation: region
    for region, nations in zip(REGIONS, _NATIONS_BY_REGION, strict=True)
    for nation in nations.split(",")
}
NATIONS = tuple(REGION_OF)
SEGMENTS = ("AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD")
MODES = ("REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB")
TYPE_WORDS = (
    ("STANDARD", "SMALL", "MEDIUM", "LARGE", "ECONOMY", "PROMO"),
    ("ANODIZED", "BURNISHED", "PLATED", "POLISHED", "BRUSHED"),
    ("TIN", "NICKEL", "BRASS", "STEEL", "COPPER"),
)
CONTAINER_WORDS = (
    ("SM", "LG", "MED", "JUMBO", "WRAP"),
    ("CASE", "BOX", "BAG", "JAR", "PKG", "PACK", "CAN", "DRUM"),
)
COLORS = """
    almond antique aquamarine azure beige bisque black blanched blue blush brown burlywood
    burnished chartreuse chiffon chocolate coral cornflower cornsilk cream cyan dark deep dim
    dodger drab firebrick floral forest frosted gainsboro ghost goldenrod green grey honeydew hot
    indian ivory khaki lace lavender lawn lemon light lime linen magenta maroon medium metallic
    midnight mint misty moccasin navajo navy olive orange orchid pale papaya peach peru pink plum
    powder puff purple red rose rosy royal saddle salmon sandy seashell sienna sky slate smoke snow
    spring steel tan thistle tomato turquoise violet wheat white yellow""".split()


def parameters(number: int, random: Random, scale: float = 1) -> dict[str, object]:
    """One draw for a query. Ends of periods are computed here, as SPARQL 1.1 adds no dates."""

    def words(lists: tuple[tuple[str, ...], ...]) -> str:
        return " ".join(map(random.choice, lists))

    def brand() -> str:
        return f"Brand#{random.randint(1, 5)}{random.randint(1, 5)}"

    def period(first: int, last: int, months: int) -> dict[str, object]:
        """It starts between `first` and `last` months after January 1993."""
        start = random.randrange(first, last + 1, 12 if months == 12 else 1)
        ends = (date(1993 + month // 12, month % 12 + 1, 1) for month in (start, start + months))
        return dict(zip(("start", "end"), ends, strict=True))

    def two(name: str, values: tuple[str, ...]) -> dict[str, object]:
        return dict(zip((f"{name}1", f"{name}2"), random.sample(values, 2), strict=True))

    year = period(0, 48, 12)
    nation, region, color = map(random.choice, (NATIONS, REGIONS, COLORS))
    draws: dict[int, Callable[[], dict[str, object]]] = {
        1: lambda: {"date": date(1998, 12, 1) - timedelta(random.randint(60, 120))},
        2: lambda: {"size": random.randint(1, 50), "type": words(TYPE_WORDS[2:]), "region": region},
        3: lambda: {
            "segment": random.choice(SEGMENTS),
            "date": date(1995, 3, random.randint(1, 31)),
        },
        4: lambda: period(0, 57, 3),
        5: lambda: {"region": region, **year},
        6: lambda: {
            "discount": f"0.0{random.randint(2, 9)}",
            "quantity": random.randint(24, 25),
            **year,
        },
        7: lambda: two("nation", NATIONS),
        8: lambda: {"nation": nation, "region": REGION_OF[nation], "type": words(TYPE_WORDS)},
        9: lambda: {"color": color},
        10: lambda: period(1, 24, 3),
        11: lambda: {"nation": nation, "fraction": f"{0.0001 / scale:.10f}".rstrip("0")},
        12: lambda: {**two("mode", MODES), **year},
        13: lambda: {
            "word1": random.choice(("special", "pending", "unusual", "express")),
            "word2": random.choice(("packages", "requests", "accounts", "deposits")),
        },
        14: lambda: period(0, 59, 1),
        15: lambda: period(0, 57, 3),
        16: lambda: {
            "brand": brand(),
            "type": words(TYPE_WORDS[:2]),
            "sizes": ", ".join(map(str, random.sample(range(1, 51), 8))),
        },
        17: lambda: {"brand": brand(), "container": words(CONTAINER_WORDS)},
        18: lambda: {"quantity": random.randint(312, 315)},
        19: lambda: {
            **{f"brand{i}": brand() for i in (1, 2, 3)},
            **{f"quantity{i}": random.randint(max(1, 10 * i - 10), 10 * i) for i in (1, 2, 3)},
        },
        20: lambda: {"color": color, "nation": nation, **year},
        21: lambda: {"nation": nation},
        22: lambda: {"codes": ", ".join(f"'{code}'" for code in random.sample(range(10, 35), 7))},
    }
    return draws[number]()
