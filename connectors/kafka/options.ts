import type { KafkaConfig } from "kafkajs";

/** Every connection option of kafkajs, and what `append` needs. Times are in milliseconds. */
export interface KafkaOptions extends Omit<KafkaConfig, "logLevel" | "logCreator"> {
  /** For topics that `append` creates. By default, the broker's `num.partitions`. */
  readonly partitions?: number;
  /** For topics that `append` creates. By default, the broker's `default.replication.factor`. */
  readonly replicationFactor?: number;
  /** The longest that one `append` may take, and so that a crashed one holds readers back. By default, 5 minutes. */
  readonly transactionTimeout?: number;
}
