import java.util.List;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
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
      case "finish" -> finish();
      case "cancel" -> cancel();
      default -> throw new IllegalArgumentException(fields.get(0));
    });
  }

  private static void set(Configuration configuration, String setting) {
    String[] parts = setting.split("=", 2);
    configuration.setString(parts[0], parts[1]);
  }

  /** Makes one job of all the inserts. Once every task runs, answers with how many sources the job has. */
  private static long start(List<String> statements) throws Exception {
    Configuration configuration = new Configuration(settings);
    for (String statement : statements) if (statement.startsWith("SET ")) set(configuration, statement.substring(4));
    TableEnvironment tables = TableEnvironment.create(configuration);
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
    return graph().getAllVertices().values().stream().filter(vertex -> vertex.getName().startsWith("Source:")).count();
  }

  /** Answers with the seconds from when the last task ran to the job's end, which leaves out planning and deploying. */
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

  /** Zero until every task has begun to run. */
  private static long runningSince(AccessExecutionGraph graph) {
    long last = 0;
    for (var task : graph.getAllExecutionVertices()) {
      long since = task.getStateTimestamp(ExecutionState.RUNNING);
      if (since == 0) return 0;
      last = Math.max(last, since);
    }
    return last;
  }
}
