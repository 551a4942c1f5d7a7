import { defineConfig } from "continuum-pipeline";
import { jobs } from "./jobs.ts";

export default defineConfig({ jobs });
