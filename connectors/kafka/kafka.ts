import { invalid } from "../../core/errors.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Log } from "../../core/ports/log.ts";
import type { KafkaOptions } from "./options.ts";

export type { KafkaOptions };

/** A Kafka cluster, version 2.8 or later, as the fresh tier. No socket opens until the log is first used. */
export function kafka(options: KafkaOptions): Connector<"log", Log> {
  for (const name of ["partitions", "replicationFactor", "transactionTimeout"] as const) {
    const value = options[name];
    const max = name === "replicationFactor" ? 2 ** 15 - 1 : 2 ** 31 - 1;
    if (value !== undefined && !(Number.isInteger(value) && value >= 1 && value <= max)) {
      throw invalid(`Kafka's ${name} is ${value}.`, `Give a whole number from 1 to ${max}.`);
    }
  }
  return {
    kind: "log",
    async connect() {
      const { openKafkaLog } = await import("./kafka-log.ts");
      return openKafkaLog(options);
    },
  };
}
