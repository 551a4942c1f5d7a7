import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.io.ResolvingFileIO;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.jdk.javaapi.CollectionConverters;

/** Runs the statements and then the reads of the request in one JSON file, and writes the reads' rows to another. */
public final class SparkIceberg {
  private static final DateTimeFormatter ISO =
      DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSS'Z'").withZone(ZoneOffset.UTC);

  public static void main(String[] args) {
    try {
      answer(new File(args[0]), new File(args[1]));
    } catch (Throwable error) {
      // A test is shown only the end of the output, which a stack trace would fill.
      for (Throwable cause = error; cause != null; cause = cause.getCause()) System.err.println(cause);
      System.exit(1);
    }
    // Iceberg's clients leave threads behind.
    System.exit(0);
  }

  private static void answer(File requestFile, File answersFile) throws Exception {
    ObjectMapper json = new ObjectMapper();
    JsonNode request = json.readTree(requestFile);
    List<Object> answers = new ArrayList<>();
    try (SparkSession spark = SparkSession.builder().appName("iceberg").getOrCreate()) {
      spark.sparkContext().setLogLevel("OFF");
      for (JsonNode statement : request.path("statements")) spark.sql(statement.asText());
      for (JsonNode read : request.get("reads")) {
        String catalog = "catalog_" + answers.size();
        String table = attach(spark, catalog, read, request.get("s3"));
        String version = read.has("snapshotId") ? " VERSION AS OF " + read.get("snapshotId").asText() : "";
        String query = "SELECT * FROM " + table + version + " WHERE " + read.path("filter").asText("true");
        answers.add(Map.of("rows", spark.sql(query).collectAsList().stream().map(SparkIceberg::plain).toList()));
      }
    }
    json.writeValue(answersFile, answers);
  }

  /** Makes a catalog that has the table of one read, and gives the table's name in SQL. */
  private static String attach(SparkSession spark, String catalog, JsonNode read, JsonNode s3) {
    Map<String, String> settings = new HashMap<>();
    settings.put("s3.endpoint", s3.get("endpoint").asText());
    settings.put("s3.path-style-access", "true");
    settings.put("client.region", s3.get("region").asText());
    settings.put("s3.access-key-id", s3.at("/credentials/accessKeyId").asText());
    settings.put("s3.secret-access-key", s3.at("/credentials/secretAccessKey").asText());
    if (read.has("rest")) {
      settings.put("type", "rest");
      read.get("rest").properties().forEach(it -> settings.put(it.getKey(), it.getValue().asText()));
    } else {
      settings.put("catalog-impl", OneTable.class.getName());
      settings.put("metadata-location", read.get("metadataLocation").asText());
    }
    String prefix = "spark.sql.catalog." + catalog;
    spark.conf().set(prefix, "org.apache.iceberg.spark.SparkCatalog");
    settings.forEach((name, value) -> spark.conf().set(prefix + "." + name, value));
    return "%s.`%s`.`%s`".formatted(catalog, read.path("namespace").asText("only"), read.path("table").asText("only"));
  }

  /** Spells a value as answers.py does. */
  private static Object plain(Object value) {
    if (value instanceof Row row) {
      Map<String, Object> fields = new LinkedHashMap<>();
      for (String name : row.schema().fieldNames()) fields.put(name, plain(row.getAs(name)));
      return fields;
    }
    if (value instanceof scala.collection.Map<?, ?> map) {
      Map<String, Object> entries = new LinkedHashMap<>();
      CollectionConverters.asJava(map).forEach((key, item) -> entries.put(plain(key).toString(), plain(item)));
      return entries;
    }
    if (value instanceof scala.collection.Seq<?> list) {
      return CollectionConverters.asJava(list).stream().map(SparkIceberg::plain).toList();
    }
    if (value instanceof Instant time) return ISO.format(time);
    if (value instanceof LocalDateTime time) return ISO.format(time.toInstant(ZoneOffset.UTC));
    if (value instanceof LocalDate date) return date.toString();
    if (value instanceof BigDecimal decimal) return decimal.toPlainString();
    if (value instanceof byte[] bytes) return Base64.getEncoder().encodeToString(bytes);
    if (value instanceof Float number) return number.doubleValue();
    if (value instanceof Long number && (number >= 1L << 53 || number <= -(1L << 53))) return number.toString();
    return value;
  }

  /** Spark takes a metadata file's location only through Hadoop, which has no S3 client here. */
  public static final class OneTable extends InMemoryCatalog {
    private Map<String, String> settings;

    @Override
    public void initialize(String name, Map<String, String> settings) {
      super.initialize(name, settings);
      this.settings = new HashMap<>(settings);
    }

    @Override
    public Table loadTable(TableIdentifier identifier) {
      ResolvingFileIO io = new ResolvingFileIO();
      io.setConf(new org.apache.hadoop.conf.Configuration());
      io.initialize(settings);
      return new BaseTable(new StaticTableOperations(settings.get("metadata-location"), io), name());
    }
  }
}
