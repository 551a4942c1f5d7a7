import { useEffect, useState } from "preact/hooks";

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface Source {
  readonly name: string;
  readonly columns: Readonly<Record<string, string>>;
  readonly joins?: readonly string[];
}

export interface Project {
  readonly role: "read" | "admin";
  readonly streams: readonly Source[];
  readonly jobs: readonly Source[];
}

type Parameters = Readonly<Record<string, string | number | readonly string[] | undefined>>;

/** For this tab only, and never in the address, which people share. */
export const token = {
  get: (): string | null => sessionStorage.getItem("token"),
  set: (value: string): void => sessionStorage.setItem("token", value),
};

export function pathOf(parts: readonly string[], parameters: Parameters = {}): string {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  return `v1/${parts.map(encodeURIComponent).join("/")}?${new URLSearchParams(pairs)}`;
}

export async function ask<T>(path: string, options: { body?: object; signal?: AbortSignal } = {}): Promise<T> {
  const { body, signal } = options;
  const headers = {
    ...(token.get() && { authorization: `Bearer ${token.get()}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal,
  }).catch(() => {
    throw new ApiError(0, "The server can't be reached.");
  });
  const reply = await response.json().catch(() => undefined);
  if (response.ok && reply) return reply;
  const { problem = `The server answered ${response.status}.`, remedy = "" } = reply?.error ?? {};
  throw new ApiError(response.status, `${problem} ${remedy}`);
}

export interface Live<T> {
  /** The last answer. It stays through a failure, which `error` then explains. */
  readonly value?: T | undefined;
  readonly error?: ApiError | undefined;
}

/** Asks again and again. A slow answer is asked for less often, so that watching takes little from the work. */
export function useLive<T>(path: string | undefined, everyMs = 1000): Live<T> {
  const [live, setLive] = useState<Live<T> & { readonly route?: string }>({});
  const route = path?.split("?")[0];
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    const turn = async (): Promise<void> => {
      const began = performance.now();
      if (path !== undefined && !document.hidden) {
        await ask<T>(path, { signal: stop.signal }).then(
          (value) => stop.signal.aborted || setLive({ value, route }),
          (error: ApiError) =>
            stop.signal.aborted ||
            setLive((last) => ({
              value: error.status !== 400 && last.route === route ? last.value : undefined,
              error,
              route,
            })),
        );
      }
      if (!stop.signal.aborted) timer = window.setTimeout(turn, Math.max(everyMs, 5 * (performance.now() - began)));
    };
    void turn();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, route, everyMs]);
  return live.route === route ? live : {};
}
