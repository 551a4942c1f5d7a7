import type { Session } from "../../../sql/session.ts";
import { filePaths, type Relation } from "../../../sql/text.ts";
import { footerOf, type PlacedGroup } from "../../parquet/footer.ts";
import { addChunks, type SharedFile, writeFooter } from "../../parquet/shared-file.ts";
import { positions } from "../decode/decode-sql.ts";
import { explainingFailure } from "./explaining-failure.ts";
import { type Reject, rawColumns, rejectsChunk } from "./raw-chunks.ts";

/**
 * A spool's file of messages, which has the columns of a raw sibling. It becomes one when it is given the reasons for its
 * rejects and a segment's footer, so no message is read or compressed again.
 */
export class RawSibling {
  readonly #file: SharedFile;
  readonly #groups: readonly PlacedGroup[];

  constructor(file: SharedFile, groups: readonly PlacedGroup[]) {
    this.#file = file;
    this.#groups = groups;
  }

  /** `rejects` has a position and a `reject`. Nothing may read the spool afterwards. */
  async finish(
    sql: Session,
    rejects: Relation | undefined,
    metadata: Readonly<Record<string, string>>,
  ): Promise<{ readonly path: string; readonly rows: number }> {
    const { path } = this.#file;
    const found = rejects ? await this.#locate(sql, rejects) : [];
    let rows = 0;
    explainingFailure(path, () => {
      const groups = this.#groups.map((group) => {
        const first = rows;
        rows += group.rows;
        const own = found.filter(([row]) => row >= first && row < rows);
        return this.#withRejects(
          group,
          own.map(([row, reason]) => [row - first, reason]),
        );
      });
      writeFooter(this.#file, footerOf(rawColumns, groups, metadata));
    });
    return { path, rows };
  }

  /** Gives each reject's row in the whole file. */
  async #locate(sql: Session, rejects: Relation): Promise<Reject[]> {
    const file = `read_parquet(${filePaths([this.#file.path])}, hive_partitioning = false, file_row_number = true)`;
    const rows = await sql.rows(
      `SELECT file_row_number, rejects.reject FROM ${file} JOIN ${rejects} AS rejects USING (${positions}) ORDER BY 1`,
    );
    return rows.map(([row, reason]) => [Number(row), String(reason)]);
  }

  /** A group's last chunk has the reasons. A new one is added at the file's end, and the empty one is no longer listed. */
  #withRejects(group: PlacedGroup, rejects: readonly Reject[]): PlacedGroup {
    if (rejects.length === 0) return group;
    const reasons = addChunks(this.#file, [rejectsChunk(group.rows, rejects)]);
    return { rows: group.rows, chunks: [...group.chunks.slice(0, -1), ...reasons] };
  }
}
