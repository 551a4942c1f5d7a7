// The order of core's layers, which `npm run lint` holds every import to. Type imports count.
const layers = [
  "base",
  "ports",
  "plan",
  "catalog",
  "sql",
  "storage",
  "operators",
  "builder",
  "engine",
  "iceberg",
  "scheduler",
  "serving",
  "cluster",
  "federation",
  "admin",
];

const inLayers = (names) => `^core/(${names.join("|")})/`;
const ownCode = "^(core|connectors|app|jobs|infra|test)/";

const rules = [
  ...layers.map((layer, at) => ({
    name: `${layer}-imports-only-earlier-layers`,
    from: { path: inLayers([layer]) },
    to: { path: ownCode, pathNot: inLayers(layers.slice(0, at + 1)) },
  })),
  {
    name: "every-file-of-core-is-in-a-layer",
    module: { path: "^core/", pathNot: inLayers(layers), numberOfDependentsLessThan: 100 },
    from: {},
  },
  {
    name: "connectors-import-only-base-and-ports",
    from: { path: "^connectors/" },
    to: { path: ownCode, pathNot: ["^connectors/", inLayers(["base", "ports"])] },
  },
];

export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: "error" })),
  options: { parser: "swc", tsPreCompilationDeps: true, includeOnly: ownCode },
};
