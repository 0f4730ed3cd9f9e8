"""A project's way to Spark. It connects at the first statement, and again after a loss."""

import atexit
import math
import os
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bolster import settings
from bolster.engines.spark.failures import explained
from bolster.engines.spark.session import Session
from bolster.engines.spark.storage import Storage, expanded
from bolster.engines.spool import Spools
from bolster.engines.unavailable import ClusterLost
from bolster.errors import BolsterError, InvalidInput
from bolster.settings.spark import FIXED
from bolster.variables import VARIABLE, concealed, values_in

if TYPE_CHECKING:
    from bolster.engines.spark.connection import Connection
    from bolster.engines.spark.driver import Driver
    from bolster.engines.spark.views import Views
    from bolster.sql.spark import Leaf, Source, Translation

_PROGRESS = {"spark.connect.progress.reportInterval": "500ms"}  # by which a lost cluster is told
_TOKEN = re.compile(r";(?:token|authorization)=(?:Bearer%20)?([^;]+)")


@dataclass(frozen=True, eq=False)
class Link:
    connection: "Connection"
    views: "Views"
    driver: "Driver | None"


class Engine:
    def __init__(
        self, root: Path, state: Path, own: settings.Spark, limits: settings.Engine
    ) -> None:
        self.settings, self.limits, self._state = own, limits, state
        self.storage = Storage(root, state, own, self.concealed)
        self.spools = Spools(state / "tmp", limits.spool_bytes)
        self.passing = os.path.join(state, "tmp", "")  # where the files of one query lie
        self.locations: set[str] = set()  # of the wrappers that Spark reads, as they are written
        self._link: Link | None = None
        self._lock = threading.Lock()
        self._sessions: set[Session] = set()
        self._cores: int | None = None
        self._lost_at = -math.inf

    @property
    def _url(self) -> str:
        return expanded(self.settings.url or "local[*]")

    @property
    def is_installed(self) -> bool:
        from bolster.engines.spark.driver import lacking

        return lacking(not self._url.startswith("sc://")) is None

    @property
    def is_started(self) -> bool:
        return self._link is not None

    @property
    def cores(self) -> int:
        """As set; else as the cluster last said; else this machine's."""
        from bolster.engines.spark.driver import local_cores

        return self.settings.cores or local_cores(self._url) or self._asked() or os.cpu_count() or 1

    def _asked(self) -> int | None:
        """Spark tells only by how it would split a range."""
        if self._link and self._cores is None:
            with suppress(BolsterError), self.session() as session:
                ((text,),) = session.native("EXPLAIN SELECT * FROM range(1000000000)")
                self._cores = next(map(int, re.findall(r"splits=(\d+)", text)), None)
        return self._cores

    @contextmanager
    def session(self, folders: Iterable[Path] = (), light: bool = False) -> Iterator[Session]:
        """The arguments are those of DuckDB's sessions, and make no difference here."""
        self._sessions.add(session := Session(self))
        try:
            yield session
        finally:
            self._sessions.discard(session)
            session.close()

    def interrupt(self) -> None:
        """Stops what all threads run."""
        for session in list(self._sessions):
            session.interrupt()

    @property
    def was_just_lost(self) -> bool:
        """Then what DuckDB can do as well need not wait to find that out again."""
        return self._link is None and time.monotonic() - self._lost_at < self.settings.timeout

    def translated(
        self, statement: str, named: Mapping[str, "Source"] | None = None
    ) -> tuple["Translation", Mapping[tuple[str, ...], bool]]:
        """With the arguments of each view that it needs. It starts nothing."""
        from bolster.engines.spark import leaves, views
        from bolster.sql import spark as dialect

        files: dict[tuple[str, ...], bool] = {}
        # Spark reads the virtual columns of a view that has them, whether or not they are used.
        names_virtual = any(name in statement for name in leaves.VIRTUAL)

        def resolve(leaf: "Leaf") -> "Source":
            if named and leaf.name in named:
                return named[leaf.name]
            paths = leaves.paths_of(leaf)
            # What must be sent has one view, so that it is sent once.
            files[paths] = names_virtual or not all(map(self.storage.reaches, paths))
            own = leaves.columns_of(self.storage, paths[0])
            every = leaves.with_virtual(own)
            hidden = tuple(name for name in every if name not in own and files[paths])
            columns = {name: every[name] for name in (*own, *hidden)}
            return dialect.Source(
                views.name_for(self.storage, paths, files[paths]), columns, hidden
            )

        return dialect.to_spark(statement, resolve), files

    def refusal(self, statement: str) -> str | None:
        """What in it Spark cannot do as DuckDB does."""
        from bolster.sql.spark import NotOnSpark

        try:
            self.translated(statement)
        except NotOnSpark as refused:
            return refused.what
        return None

    def unreached(self, statement: str) -> list[str]:
        """The files that would be sent to Spark for it."""
        paths = (path for each in self.translated(statement)[1] for path in each)
        return [path for path in dict.fromkeys(paths) if not self.storage.reaches(path)]

    def link(self, check: Callable[[], None]) -> Link:
        """`check` raises if whoever waits for the start has given up."""
        while not self._lock.acquire(timeout=0.05):
            check()
        try:
            if self._link and self._link.driver and self._link.driver.is_stopped:
                self._link = None
            if self._link and not self._link.connection.is_known():
                self._link.connection.close()
                self._link = None
            if self._link is None:
                self._link, self._cores = self._connect(check), None
                atexit.unregister(self.close)
                atexit.register(self.close)
            return self._link
        except ClusterLost:
            self._lost_at = time.monotonic()
            raise
        finally:
            self._lock.release()

    def _connect(self, check: Callable[[], None]) -> Link:
        from bolster.engines.spark.driver import driver_for, lacking, load_pandas

        url, driver, timeout = self._url, None, self.settings.timeout
        options = {name: expanded(str(value)) for name, value in self.settings.options.items()}
        if missing := lacking(not url.startswith("sc://")):
            raise missing
        if not url.startswith("sc://"):
            driver = driver_for(url, options, self._state / "spark.log")
        warnings.filterwarnings("ignore", module=r"pyspark\.")  # of pandas, which is not used here
        # These take a second or two, in which the driver starts.
        load_pandas()
        from bolster.engines.spark.connection import Connection
        from bolster.engines.spark.views import Views
        from bolster.sql.spark import SETTINGS

        if driver:
            driver.wait(timeout, check)
        try:
            connection = Connection(driver or url, timeout)
        except ValueError:
            remedy = "Write sc://HOST:PORT, or sc://HOST:PORT/;token=${TOKEN}"
            raise InvalidInput("spark.url is not valid", remedy, file="bolster.toml") from None
        # A session takes Hadoop's options under their own names.
        own = {k.removeprefix("spark.hadoop."): v for k, v in options.items() if not driver}
        try:
            connection.configure(own | _PROGRESS | FIXED | SETTINGS)
        except Exception as error:
            connection.close()
            raise explained(error, self.concealed) from None
        return Link(connection, Views(connection, self.storage), driver)

    def is_linked_by(self, link: Link) -> bool:
        return self._link is link

    def drop(self, link: Link) -> None:
        """A driver does not find a master again that has been replaced, so it goes too."""
        if self._link is link:
            self._link, self._lost_at = None, time.monotonic()
            if link.driver:
                link.driver.stop()
            threading.Thread(target=link.connection.close, daemon=True).start()

    def concealed(self, text: str) -> str:
        """With ${NAME} for each variable of the settings and wrappers, and with no token or key."""
        own, url = self.settings, self.settings.url or ""
        written = [url, own.staging or "", *own.shared, *map(str, own.options.values())]
        pieces = (*VARIABLE.split(url), *values_in([url]).values())
        tokens = (token for each in pieces for token in _TOKEN.findall(each))
        return concealed(text, [*written, *self.locations.copy()], [*tokens, *self.storage.keys])

    def close(self) -> None:
        """A driver stays until the process ends, for the next project."""
        link, self._link = self._link, None
        atexit.unregister(self.close)
        if link:
            link.connection.close()
        if scratch := vars(self.storage).pop("scratch", None):
            self.storage.remove(scratch)
