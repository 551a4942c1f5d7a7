import { placed } from "../core/base/check-options.ts";
import type { Catalog } from "../core/catalog/catalog.ts";
import { formatNotesIn } from "../core/catalog/format-notes.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import { layoutOf } from "../core/plan/table-spec.ts";

/** Has a stream's format read and check what it needs from the project, such as a `.proto` file. */
export async function openFormat(stream: StreamSpec, root: string, catalog: Catalog): Promise<{ close(): void }> {
  const opening = stream.format?.open?.({ root, stream: layoutOf(stream), notes: formatNotesIn(catalog) });
  const opened = await opening?.catch((error: unknown) => {
    throw placed(`The format of "${stream.name}"`, error);
  });
  return opened ?? { close() {} };
}
