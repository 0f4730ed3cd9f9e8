import com.google.common.collect.ImmutableSet;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import it.unibz.inf.ontop.injection.OntopStandaloneSQLConfiguration;
import it.unibz.inf.ontop.rdf4j.repository.OntopRepository;
import it.unibz.inf.ontop.rdf4j.repository.impl.OntopVirtualRepository;
import it.unibz.inf.ontop.spec.OBDASpecInput;
import it.unibz.inf.ontop.spec.OBDASpecificationExtractor;
import it.unibz.inf.ontop.spec.ontology.owlapi.OWLAPITranslatorOWL2QL;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import java.util.concurrent.Executors;
import org.eclipse.rdf4j.query.QueryResults;
import org.eclipse.rdf4j.query.resultio.sparqljson.SPARQLResultsJSONWriter;
import org.eclipse.rdf4j.rio.helpers.BasicWriterSettings;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.slf4j.LoggerFactory;

/**
 * Ontop over HTTP on loopback: its RDF4J repository, streamed through RDF4J's JSON writer.
 *
 * <p>Arguments: the seconds that a query may run, and the port. The working folder has
 * ontop.properties and mapping.ttl, and may have lenses.json or ontology.owl.
 */
public class Endpoint {
  interface Handler {
    void handle(String query, HttpExchange exchange) throws IOException;
  }

  public static void main(String[] arguments) throws Exception {
    ((ch.qos.logback.classic.Logger) LoggerFactory.getLogger("ROOT"))
        .setLevel(ch.qos.logback.classic.Level.ERROR);
    int timeout = Integer.parseInt(arguments[0]);
    OntopVirtualRepository repository = OntopRepository.defaultRepository(configuration());
    repository.init();

    var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1]));
    HttpServer server = HttpServer.create(address, 0);
    serve(server, "/sparql", (text, exchange) -> {
      try (var connection = repository.getConnection()) {
        var query = connection.prepareTupleQuery(text);
        query.setMaxExecutionTime(timeout);
        try (var result = query.evaluate()) {
          exchange.sendResponseHeaders(200, 0);
          var out = new BufferedOutputStream(exchange.getResponseBody(), 1 << 16);
          var writer = new SPARQLResultsJSONWriter(out);
          writer.getWriterConfig().set(BasicWriterSettings.PRETTY_PRINT, false);
          QueryResults.report(result, writer);
          out.flush();
        }
      }
    });
    serve(server, "/rewrite", (text, exchange) -> {
      try (var connection = repository.getConnection()) {
        reply(exchange, 200, connection.reformulateIntoNativeQuery(text));
      }
    });
    server.setExecutor(Executors.newFixedThreadPool(8));
    server.start();
  }

  static OntopStandaloneSQLConfiguration.Builder<?> builder() {
    return OntopStandaloneSQLConfiguration.defaultBuilder().propertyFile("ontop.properties");
  }

  static OntopStandaloneSQLConfiguration configuration() throws Exception {
    var builder = builder();
    builder.r2rmlMappingFile("mapping.ttl");
    if (new File("lenses.json").exists()) {
      builder.lensesFile("lenses.json");
    }
    File ontology = new File("ontology.owl");
    return ontology.exists() ? withOntology(builder.build(), ontology) : builder.build();
  }

  static OntopStandaloneSQLConfiguration withOntology(
      OntopStandaloneSQLConfiguration mapped, File file) throws Exception {
    var owl = OWLManager.createOWLOntologyManager().loadOntologyFromOntologyDocument(file);
    var injector = mapped.getInjector();
    var ontology = injector.getInstance(OWLAPITranslatorOWL2QL.class).translateAndClassify(owl);
    var specification = injector.getInstance(OBDASpecificationExtractor.class).extract(
        OBDASpecInput.defaultBuilder().build(),
        mapped.loadProvidedPPMapping(),
        Optional.of(ontology),
        ImmutableSet.of());
    return builder().obdaSpecification(specification).build();
  }

  static void serve(HttpServer server, String path, Handler handler) {
    server.createContext(path, exchange -> {
      try {
        byte[] body = exchange.getRequestBody().readAllBytes();
        handler.handle(new String(body, StandardCharsets.UTF_8), exchange);
      } catch (RuntimeException | Error error) {
        Throwable cause = error;
        while (cause.getCause() != null) {
          cause = cause.getCause();
        }
        reply(exchange, 500, cause.toString()); // once rows are sent, this drops the connection
      }
      exchange.close();
    });
  }

  static void reply(HttpExchange exchange, int status, String text) throws IOException {
    byte[] body = text.getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(status, body.length);
    exchange.getResponseBody().write(body);
  }
}
