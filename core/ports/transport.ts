/** How one site reaches another. It follows no redirect, so a request goes only where the config says. */
export interface Transport {
  /** Rejects if the address can't be reached. The body's iteration throws if it is cut short. */
  post(url: string, headers: Readonly<Record<string, string>>, body: string, signal: AbortSignal): Promise<Posted>;
}

export interface Posted {
  readonly status: number;
  header(name: string): string | undefined;
  readonly body: AsyncIterable<Uint8Array>;
}
