import { defineConfig, postgres, temporal } from "continuum-pipeline";
import onKafkaAndS3 from "./kafka-s3.config.ts";

// The same jobs again. Start any number of "continuum worker" with this config.
export default defineConfig({
  ...onKafkaAndS3,
  catalog: postgres(process.env.DATABASE_URL),
  executor: temporal({ address: process.env.TEMPORAL_ADDRESS }),
});
