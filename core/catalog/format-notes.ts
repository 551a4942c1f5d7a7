import type { FormatNotes } from "../ports/format.ts";
import type { Catalog } from "./catalog.ts";

/** If two processes make the same note at once, both go by the one that is committed first. */
export function formatNotesIn(catalog: Catalog): FormatNotes {
  return {
    async once(name, make) {
      const known = (await catalog.snapshot()).get("formatNote", name);
      if (known !== undefined) return known;
      const made = await make();
      const { result } = await catalog.commit((draft) => {
        const first = draft.get("formatNote", name);
        if (first === undefined) draft.put("formatNote", name, made);
        return first ?? made;
      });
      return result;
    },
  };
}
