import fc from "fast-check";
import type { Family } from "./family.ts";

export const joins: Family<null> = { options: fc.constant(null), twin: (_, { input }) => input, plans: () => [] };
