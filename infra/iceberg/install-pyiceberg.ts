import { run } from "../services/programs.ts";
import { installPythonEngine } from "./install-engines.ts";

// CI runs this beside other work. The import compiles the modules, so that the first test doesn't wait for that either.
const python = await installPythonEngine("pyiceberg");
await run({ ...python, args: ["-c", "import pyiceberg.catalog.rest, pyiceberg.io.pyarrow"] });
