"""Classes that can have no member, as the HermiT reasoner finds them."""

import io
import shutil

import pyoxigraph as ox

from bolster.errors import EngineError
from bolster.model.ontology import Ontology
from bolster.vocabulary import OWL

_OWLREADY = "http://www.lesfleursdunormal.fr/static/_downloads/owlready_ontology.owl#"


def unsatisfiable_classes(ontology: Ontology) -> list[str] | None:
    """None without Java. If the ontology contradicts itself as a whole, that is owl:Thing."""
    if shutil.which("java") is None:
        return None
    import owlready2

    # Its loader would fetch every import, and import any Python module that an annotation names.
    safe = (
        quad
        for quad in ox.parse(ontology.triples, ox.RdfFormat.N_TRIPLES)
        if quad.predicate.value != OWL + "imports"
        and not quad.predicate.value.startswith(_OWLREADY)
    )
    triples = ox.serialize(safe, format=ox.RdfFormat.N_TRIPLES) or b""
    world = owlready2.World()
    try:
        world.get_ontology("urn:bolster:check#").load(
            fileobj=io.BytesIO(triples), format="ntriples"
        )
        owlready2.sync_reasoner_hermit(world, debug=0, ignore_unsupported_datatypes=True)
        return sorted({each.iri for each in world.inconsistent_classes()} - {OWL + "Nothing"})
    except owlready2.OwlReadyInconsistentOntologyError:
        return [OWL + "Thing"]
    except Exception as error:  # HermiT refuses ontologies outside OWL 2 DL in many ways
        raise EngineError(
            f"HermiT could not check the ontology: {str(error).strip()[:300]}"
        ) from error
    finally:
        world.close()
