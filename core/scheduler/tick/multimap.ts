/** Writers by each of their streams. */
export class Multimap<Writer> {
  readonly #byStream = new Map<string, readonly Writer[]>();

  of(stream: string): readonly Writer[] {
    return this.#byStream.get(stream) ?? [];
  }

  add(streams: readonly string[], writer: Writer): void {
    for (const stream of streams) this.#byStream.set(stream, [...this.of(stream), writer]);
  }

  delete(streams: readonly string[], writer: Writer): void {
    for (const stream of streams)
      this.#byStream.set(
        stream,
        this.of(stream).filter((other) => other !== writer),
      );
  }
}
