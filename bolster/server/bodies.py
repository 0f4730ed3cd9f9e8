"""A request's JSON body, checked against its model."""

import json
from typing import TypeVar

from bolster.catalog.documents import validated
from bolster.errors import InvalidInput
from bolster.model.keys import Keys
from bolster.server import protocol

Body = TypeVar("Body", bound=Keys)


def json_body(model: type[Body]) -> Body:
    try:
        given = json.loads(protocol.body_text())
    except (ValueError, RecursionError) as error:
        remedy = f"Send an object with the keys: {', '.join(model.model_fields)}."
        raise InvalidInput("The body is not JSON", remedy) from error
    return validated(model, given, "body", lambda _: None)
