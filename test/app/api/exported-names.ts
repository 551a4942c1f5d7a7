import { API, ModuleKind } from "typescript/sync";

/** What the compiler finds exported from a module, values and types alike, sorted. */
export function exportedNames(file: string): string[] {
  const api = new API();
  try {
    const program = api.createProgram([file], {
      module: ModuleKind.NodeNext,
      noEmit: true,
      allowImportingTsExtensions: true,
    });
    const { checker } = program.getProject();
    const source = program.getSourceFile(file);
    const module = source && checker.getSymbolAtLocation(source);
    if (!module) throw new Error(`${file} is not a module.`);
    return checker
      .getExportsOfModule(module)
      .map(({ name }) => name)
      .sort();
  } finally {
    api.close();
  }
}
