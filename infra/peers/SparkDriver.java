import org.apache.spark.sql.SparkSession;

/** Runs statements in one Spark session, set up by system properties. Answers with the seconds that they took. */
public final class SparkDriver {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().appName("benchmark").getOrCreate();
    spark.sparkContext().setLogLevel("WARN");
    Requests.serve(statements -> {
      long began = System.nanoTime();
      for (String statement : statements) spark.sql(statement);
      return (System.nanoTime() - began) / 1e9;
    });
  }
}
