import type { InferredStream } from "../../core/admin/import/infer-stream.ts";
import type { DataType, Schema } from "../../core/base/schema/data-type.ts";

export interface SampledStream extends InferredStream {
  readonly name: string;
  readonly topic: string | undefined;
}

/** Everything that came from the data is written as a string literal, so none of it can become code. */
const literal = (text: string): string => JSON.stringify(text);

function typeText(type: DataType, indent: string): string {
  const { origin } = type;
  const inner =
    type.kind === "struct"
      ? columnsText(type.fields, indent)
      : type.kind === "list"
        ? typeText(type.item, indent)
        : type.kind === "decimal"
          ? `${type.precision}, ${type.scale}`
          : "";
  const from = origin?.part === "value" ? `.from(${origin.path.map(literal)})` : origin ? ".fromTimestamp()" : "";
  return `t.${type.kind}(${inner})${type.nullable ? ".nullable()" : ""}${from}`;
}

function columnsText(columns: Schema, indent: string): string {
  const lines = Object.entries(columns).map(
    ([name, type]) =>
      `${indent}  ${/^[A-Za-z_]\w*$/.test(name) ? name : literal(name)}: ${typeText(type, `${indent}  `)},\n`,
  );
  return `{\n${lines.join("")}${indent}}`;
}

export function streamText({ name, topic, columns, time, sampled }: SampledStream): string {
  return `// Sampled from ${sampled} records. Add .nullable() to any column that others may lack.
const events = stream(${literal(name)}, {${topic === undefined || topic === name ? "" : `\n  topic: ${literal(topic)},`}
  columns: ${columnsText(columns, "  ")},
  time: ${literal(time)},
  // How far behind the newest record another can be, and still be on time.
  lateness: "1m",
});`;
}

export const jobNameOf = (stream: string): string => `${stream}-hourly`;

/** A config with the stream, and a job that counts its records. */
export function sampledConfig(sampled: SampledStream, brokers: readonly string[] | undefined): string {
  const log = brokers ? `, log: kafka({ brokers: [${brokers.map(literal).join(", ")}] })` : "";
  return `import { count, defineConfig, job, ${brokers ? "kafka, " : ""}stream, t, tumbling } from "continuum-pipeline";

${streamText(sampled)}

const hourly = job(
  ${literal(jobNameOf(sampled.name))},
  events.window(tumbling("1h")).aggregate(() => ({ records: count() })),
);

export default defineConfig({ jobs: [hourly]${log} });
`;
}
