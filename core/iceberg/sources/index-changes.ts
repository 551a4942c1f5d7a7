import type { IndexNode } from "../state.ts";

/** The segments or layers of two states of an index, by id. Those below a page that both have are left out. */
export interface IndexChanges {
  readonly before: ReadonlyMap<string, IndexNode>;
  readonly after: ReadonlyMap<string, IndexNode>;
}

/**
 * Opens the pages that only one of two states has. The highest go first, since the other state may have the pages below
 * them. So packing or unpacking a page costs one read, however much history is under it.
 */
export async function compareIndexes(
  oldRoots: readonly IndexNode[],
  newRoots: readonly IndexNode[],
  entriesOf: (page: IndexNode) => Promise<readonly IndexNode[]>,
): Promise<IndexChanges> {
  const before = new Map(oldRoots.map((node) => [node.id, node]));
  const after = new Map(newRoots.map((node) => [node.id, node]));
  const top = Math.max(...[...oldRoots, ...newRoots].map(({ height }) => height));
  for (let height = top; height > 0; height--) {
    const openLone = async (own: Map<string, IndexNode>, other: Map<string, IndexNode>): Promise<void> => {
      for (const page of [...own.values()].filter((node) => node.height === height && !other.has(node.id))) {
        own.delete(page.id);
        for (const node of await entriesOf(page)) own.set(node.id, node);
      }
    };
    await openLone(before, after);
    await openLone(after, before);
  }
  return { before, after };
}
