"""100 skewed rules on 4 workers, under each way of placing them.

The rates of the kinds of event follow Zipf's law, and so does the number of rules that read each.
The lengths of windows, and so the costs of sliding ones, follow Pareto's under a heavy skew, and
are even from 5 to 29 under a mild one. The cost model's weights were chosen on seed 0.
Events are counted as the server sends them, and load is the CPU time that the workers report.
"""

import random
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from benchmarks.stream_kills import ONTOLOGY, VIEW, Event, Served, until
from tests.kafka.broker import Broker, Worker
from tests.support import make_project, write

RULES, WORKERS, KINDS, DEVICES = 100, 4, 25, 200
BATCH, WARM_UP = 40_000, 6  # events, and batches before counting begins
_WEIGHTS = [1 / rank for rank in range(1, KINDS + 1)]
_SHAPES = {  # with how common each is
    "window: {{tumbling: {span} s}}\nselect: {{x: SUM(n), y: COUNT(*)}}\nhaving: y > {least}": 5,
    "window: {{sliding: {span} s, every: 1 s}}\nselect: {{x: MAX(n), y: COUNT(*)}}\n"
    "having: y > {least}": 2,
    "pattern: A, then B within {span} ms\nselect: {{x: A.n, y: B.n}}": 2,
    "pattern: A 3 times, then B\nwithin: {span}0 ms\nselect: {{x: SUM(A.n), y: B.n}}": 1,
}
SPANS = {
    "heavy": lambda chance: min(round(10 * chance.paretovariate(1)), 200),
    "mild": lambda chance: chance.randrange(5, 30),
}


def rules(seed: int, skew: str) -> dict[str, str]:
    chance, made = random.Random(seed), {}
    for number in range(RULES):
        (shape,) = chance.choices(list(_SHAPES), list(_SHAPES.values()))
        (first,) = chance.choices(range(KINDS), _WEIGHTS)
        kinds = {"A": first} | ({"B": chance.randrange(KINDS)} if "pattern" in shape else {})
        events = "".join(
            f"  {name}: ?e :n ?n ; :device ?device ; :kind 'k{kind}'\n"
            for name, kind in kinds.items()
        )
        span = SPANS[skew](chance)
        usual = span * 1000 * _WEIGHTS[first] / sum(_WEIGHTS) / DEVICES
        body = shape.format(span=span, least=round(usual + 3 * usual**0.5 + 1))
        made[f"r{number:02}"] = f"events:\n{events}by: device\nidle: never\nlateness: 0\n{body}\n"
    return made


def batches(count: int, seed: int) -> list[list[str]]:
    chance = random.Random(seed)
    kinds = chance.choices(range(KINDS), _WEIGHTS, k=count * BATCH)
    lines = [Event(n, n, chance.randrange(DEVICES), f"k{k}").line() for n, k in enumerate(kinds)]
    return [lines[start : start + BATCH] for start in range(0, len(lines), BATCH)]


def _is_read(server: Served) -> bool:
    return not any(each["lag"] for each in server.get("/api/streams/events")["consumers"])


def run(root: Path, broker: Broker, strategy: str, sent: list[list[str]], texts: dict) -> dict:
    make_project(root, ONTOLOGY, {"events.yaml": f"read: {{stream: push, time: at}}\n{VIEW}"})
    settings = f'[workers]\nbrokers = "{broker.address}"\nplacement = "{strategy}"\n'
    files = {f"rules/{name}.yaml": text for name, text in texts.items()}
    write(root, {**files, "bolster.toml": f"{settings}interval = 2\nfallback = false\n"})
    with Served(root) as server:
        until(lambda: len(server.get("/api/placement")["workers"]) == WORKERS, "the workers join")
        for number, lines in enumerate(sent):
            if number == WARM_UP:
                before = server.get("/api/placement")
            server.push(lines, f"batch-{number}")
            until(lambda: _is_read(server), "all is read")
        server.wait_for_rules()
        after, matches = server.get("/api/placement"), Counter()
        for name in texts:
            last = 0
            while more := server.get(f"/api/rules/{name}/matches", after=last, limit=50_000):
                matches.update(
                    (name, m["start"], m["end"], str(m["key"]), str(m["values"])) for m in more
                )
                last = more[-1]["number"]
    pairs = list(zip(before["workers"], after["workers"], strict=True))
    counted = ("events_sent", "bytes_sent", "busy_seconds")
    moves = [m for each in after["decisions"] for m in each["moves"] if m["from"]]
    return {key: [new[key] - old[key] for old, new in pairs] for key in counted} | {
        "matches": matches,
        "moves": len(moves),
    }


def report(root: Path, broker: Broker, events: int, seed: int, skew: str) -> bool:
    sent = batches(WARM_UP + max(events // BATCH, 1), seed)
    texts, counted = rules(seed, skew), (len(sent) - WARM_UP) * BATCH
    with ExitStack() as stack:
        for number in range(WORKERS):
            stack.enter_context(Worker(broker, "bolster", f"w{number}"))
        strategies = ("broadcast", "round-robin", "cost")
        found = {each: run(root / each, broker, each, sent, texts) for each in strategies}
    print(f"{RULES} rules, {WORKERS} workers, {counted:,} events counted, seed {seed}, {skew} skew")
    for name, each in found.items():
        busy = each["busy_seconds"]
        print(
            f"{name:12} {sum(each['events_sent']):10,} events and "
            f"{sum(each['bytes_sent']) / 1e6:6.1f} MB sent; CPU seconds of each worker: "
            f"{', '.join(f'{seconds:.2f}' for seconds in busy)} "
            f"(the peak is {max(busy) / fmean(busy):.2f} of the mean); "
            f"{each['matches'].total():,} matches; {each['moves']} moves"
        )
    broadcast, turns, cost = found.values()
    # An event of two types is sent twice, which must not make a broadcast easier to beat.
    everything = min(sum(broadcast["events_sent"]), counted * WORKERS)
    share, share_of_turns = (sum(each["events_sent"]) / everything for each in (cost, turns))
    peak = max(cost["busy_seconds"]) / max(turns["busy_seconds"])
    is_equal = bool(cost["matches"]) and cost["matches"] == turns["matches"] == broadcast["matches"]
    print(f"Events sent, against broadcast: {share:.2f} (target: at most 0.50)")
    print(f"The same for round-robin, which also sends only what is read: {share_of_turns:.2f}")
    print(f"Peak load, against round-robin: {peak:.2f} (target: below 1)")
    print(f"Equal matches: {is_equal} (target: True)")
    return share <= 0.5 and peak < 1 and is_equal
