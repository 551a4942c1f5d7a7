import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** A request is a line of fields between tabs, and its answer is a line. The first line out says "ready". */
final class Requests {
  interface Handler {
    Object answer(List<String> fields) throws Exception;
  }

  /** Ends the process when the input ends or a request fails, so that no peer outlives its benchmark. */
  static void serve(Handler handler) {
    PrintStream answers = System.out;
    System.setOut(System.err);
    ProcessHandle.current().parent().ifPresent(parent -> parent.onExit().thenRun(() -> Runtime.getRuntime().halt(1)));
    try (var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      answers.println("ready");
      for (String line; (line = lines.readLine()) != null; ) {
        answers.println(line.equals("cpu-seconds") ? cpuSeconds() : handler.answer(List.of(line.split("\t"))));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  /** Every peer answers "cpu-seconds" with the processor time that it has used. */
  private static double cpuSeconds() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis() / 1e3;
  }
}
