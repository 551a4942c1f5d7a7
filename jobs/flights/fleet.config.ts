import { defineConfig, postgres, temporal } from "continuum-pipeline";
import onKafkaAndS3 from "./kafka-s3.config.ts";

const { DATABASE_URL, TEMPORAL_ADDRESS, ADMIN_TOKEN, READ_TOKEN } = process.env;

// The same jobs again. Start any number of "continuum worker" with this config.
export default defineConfig({
  ...onKafkaAndS3,
  catalog: postgres(DATABASE_URL),
  executor: temporal({ address: TEMPORAL_ADDRESS }),
  http: { tokens: { admin: ADMIN_TOKEN ? [ADMIN_TOKEN] : [], read: READ_TOKEN ? [READ_TOKEN] : [] } },
});
