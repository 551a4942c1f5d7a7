import { z } from "zod";
import { eraseValues, previewErasure } from "../../core/admin/erase/erase-values.ts";
import { encodingNamed } from "../../core/admin/import/encoding.ts";
import type { InputFile } from "../../core/admin/import/read-file.ts";
import { checkOptions } from "../../core/base/check-options.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { withFiles } from "./ingest.ts";

const names = z.union([z.string(), z.array(z.string())]).optional();
/** A misspelt option could widen what is erased, so each is checked. */
const shape = z.strictObject({
  where: z.record(z.string(), z.unknown()).optional(),
  file: names,
  column: names,
  yes: z.boolean().optional(),
  sealed: z.boolean().optional(),
  decimal: z.enum(["point", "comma"]).optional(),
  quotes: z.enum(["cells", "text"]).optional(),
  encoding: z.string().optional(),
  signal: z.unknown().optional(),
  onProgress: z.function().optional(),
});

export function erasing(project: OpenProject): Pick<Continuum, "erase"> {
  const { runtime } = project;
  return {
    erase: (named, options) =>
      project.work(options?.signal, async (signal) => {
        const stream = project.stream(named);
        checkOptions(shape, options);
        const {
          file,
          column = [],
          yes = false,
          sealed = false,
          where,
          decimal,
          quotes,
          encoding,
          onProgress,
        } = options;
        if (encoding !== undefined) await encodingNamed(encoding);
        const caller = { context: runtime, project, signal, onProgress };
        const request = { stream, where, columns: [column].flat(), decimal, quotes, encoding, sealed };
        const erase = (files: InputFile[]) =>
          (yes ? eraseValues : previewErasure)(caller, { ...request, files, hasSite: runtime.site !== undefined });
        return file === undefined ? erase([]) : withFiles(runtime.store, signal, [file].flat(), erase);
      }),
  };
}
