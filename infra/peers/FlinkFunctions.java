import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.TableFunction;

/** The functions that NEXMark's queries call. They use Flink's own strings, which spares a conversion for each row. */
public final class FlinkFunctions {
  static void register(TableEnvironment tables) {
    tables.createTemporarySystemFunction("count_char", CountChar.class);
    tables.createTemporarySystemFunction("side_input", SideInput.class);
  }

  /** How many times an ASCII character comes in a text. */
  public static final class CountChar extends ScalarFunction {
    public long eval(
        @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text,
        @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData character) {
      byte wanted = character.toBytes()[0];
      long found = 0;
      for (byte each : text.toBytes()) if (each == wanted) found++;
      return found;
    }
  }

  /** A lookup in a CSV file that each task loads into memory. Flink's own connector for files has no lookups. */
  @DataTypeHint(value = "STRING", bridgedTo = StringData.class)
  public static final class SideInput extends TableFunction<StringData> {
    private transient Map<Long, StringData> labels;

    @Override
    public void open(FunctionContext context) throws IOException {
      labels = new HashMap<>();
      for (String line : Files.readAllLines(Path.of(context.getJobParameter("side-input", null)))) {
        String[] fields = line.split(",");
        labels.put(Long.valueOf(fields[0]), StringData.fromString(fields[1]));
      }
    }

    public void eval(Long id) {
      StringData label = labels.get(id);
      if (label != null) collect(label);
    }
  }
}
