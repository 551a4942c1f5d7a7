import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { invalid } from "../../core/base/errors.ts";

/** Programs, data, logs and process ids all live here. */
export const home = fileURLToPath(new URL("../../.services", import.meta.url));
export const host = "127.0.0.1";

// Below the range from which systems pick ports for outgoing connections.
const first = Number(process.env.CONTINUUM_SERVICES_PORT || 28710);
if (!Number.isInteger(first) || first < 1024 || first > 65520) {
  throw invalid(
    "CONTINUUM_SERVICES_PORT is not a usable port.",
    "Give the first of 16 free ports, from 1024 to 65520.",
  );
}

export const ports = {
  kafka: first,
  kafkaTls: first + 1,
  kafkaSasl: first + 2,
  kafkaController: first + 3,
  s3: first + 4,
  s3Console: first + 5,
  postgres: first + 6,
  /** Two for each of three brokers. */
  kafkaCluster: first + 7,
  temporal: first + 13,
  /** For a test that restarts its server. */
  secondPostgres: first + 14,
  /** For the database whose changes Debezium captures, which needs `wal_level=logical`. */
  capturedPostgres: first + 15,
} as const;

/** Every service accepts these. They guard nothing: the services listen on loopback only. */
export const user = "continuum";
export const password = "dummy-password";

export const paths = {
  kafkaJars: join(home, "programs", "kafka"),
  kafkaCertificate: join(home, "data", "kafka", "certificate.pem"),
  kcat: join(home, "programs", "kcat", "bin", "kcat"),
} as const;
