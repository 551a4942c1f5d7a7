import { stream, t } from "continuum-pipeline";

export const start = Date.parse("2026-05-01T00:00:00Z");

export function ticksIn(name: string, options = {}) {
  const columns = { symbol: t.string(), price: t.int(), size: t.bigint().nullable(), at: t.timestamp() };
  return stream(name, { columns, time: "at", lateness: "0s", ...options });
}

export const tick = (symbol: string, price: number, second = 0, size: bigint | null = null) => ({
  symbol,
  price,
  size,
  at: new Date(start + 1000 * second),
});
