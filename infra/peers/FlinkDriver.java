import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.LongStream;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;

/** Runs Flink SQL jobs, one at a time, on a cluster in this process. The arguments are its settings, as name=value. */
public final class FlinkDriver {
  private static final Configuration settings = new Configuration();
  private static MiniCluster cluster;
  private static JobID job;

  public static void main(String[] args) throws Exception {
    for (String setting : args) set(settings, setting);
    int slots = Integer.parseInt(settings.getString("parallelism.default", "1"));
    cluster = new MiniCluster(
        new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(slots).build());
    cluster.start();
    settings.setString("execution.target", "remote");
    settings.setString("rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
    Requests.serve(fields -> switch (fields.get(0)) {
      case "start" -> start(fields.subList(1, fields.size()));
      case "sources" -> sources();
      case "finish" -> finish();
      case "cancel" -> cancel();
      default -> throw new IllegalArgumentException(fields.get(0));
    });
  }

  private static void set(Configuration configuration, String setting) {
    String[] parts = setting.split("=", 2);
    configuration.setString(parts[0], parts[1]);
  }

  /** Makes one job of all the inserts. Answers once it runs. */
  private static String start(List<String> statements) throws Exception {
    Configuration configuration = new Configuration(settings);
    for (String statement : statements) if (statement.startsWith("SET ")) set(configuration, statement.substring(4));
    TableEnvironment tables = TableEnvironment.create(configuration);
    FlinkFunctions.register(tables);
    StatementSet inserts = tables.createStatementSet();
    for (String statement : statements) {
      if (statement.startsWith("INSERT ")) inserts.addInsertSql(statement);
      else if (!statement.startsWith("SET ")) tables.executeSql(statement);
    }
    // The last job's garbage is not this one's cost.
    System.gc();
    job = inserts.execute().getJobClient().orElseThrow().getJobID();
    while (runningSince(graph()) == 0) {
      if (graph().getState().isTerminalState()) finish();
      Thread.sleep(50);
    }
    return "started";
  }

  /** A batch job is planned as it goes, so its count is whole only when it has ended. */
  private static long sources() throws Exception {
    return graph().getAllVertices().values().stream().filter(vertex -> vertex.getName().startsWith("Source:")).count();
  }

  /** Answers with the seconds from when the job began to run to its end, which leaves out planning and deploying. */
  private static double finish() throws Exception {
    cluster.requestJobResult(job).get().toJobExecutionResult(FlinkDriver.class.getClassLoader());
    AccessExecutionGraph graph = graph();
    return (graph.getStatusTimestamp(JobStatus.FINISHED) - runningSince(graph)) / 1e3;
  }

  private static String cancel() throws Exception {
    if (graph().getState().isTerminalState()) finish();
    cluster.cancelJob(job).get();
    cluster.requestJobResult(job).get();
    return "cancelled";
  }

  private static AccessExecutionGraph graph() throws Exception {
    return cluster.getArchivedExecutionGraph(job).get();
  }

  /** Zero until every task has begun to run, or the first task of a batch job, whose stages run one after another. */
  private static long runningSince(AccessExecutionGraph graph) {
    LongStream times = StreamSupport.stream(graph.getAllExecutionVertices().spliterator(), false)
        .mapToLong(task -> task.getStateTimestamp(ExecutionState.RUNNING));
    if (settings.get(ExecutionOptions.RUNTIME_MODE) == RuntimeExecutionMode.BATCH) {
      return times.filter(since -> since > 0).min().orElse(0);
    }
    LongSummaryStatistics all = times.summaryStatistics();
    return all.getCount() == 0 || all.getMin() == 0 ? 0 : all.getMax();
  }
}
