import fc from "fast-check";
import type { Family } from "./family.ts";

export const nested: Family<null> = { options: fc.constant(null), twin: (_, { input }) => input, plans: () => [] };
