import pytest

from tests.servers import PASSWORD, postgresql, psql


@pytest.fixture(scope="package")
def database():
    """Gives the URL, with its password in a variable, of a database that `fill` fills once."""
    with postgresql() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPPED_PASSWORD", PASSWORD)
        made = set()

        def named(name, fill):
            if name not in made:
                psql(f"{server}/postgres", f"CREATE DATABASE {name}")
                fill(f"{server}/{name}")
                made.add(name)
            return f"{server}/{name}".replace(PASSWORD, "${MAPPED_PASSWORD}")

        yield named
