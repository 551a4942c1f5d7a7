import fc from "fast-check";
import type { Family } from "./family.ts";

export const sketches: Family<null> = { options: fc.constant(null), twin: (_, { input }) => input, plans: () => [] };
