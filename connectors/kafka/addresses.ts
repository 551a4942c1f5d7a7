import { ContinuumError, invalid } from "../../core/base/errors.ts";
import type { KafkaOptions } from "./options.ts";

const shape = /^\[?([\w.:%-]+?)\]?:(\d{1,5})$/;

/** A bad address is never quoted: it may be a URL with a password in it. */
export function splitAddress(address: string): { host: string; port: number } {
  const [, host, port] = shape.exec(address) ?? [];
  if (host === undefined || !(Number(port) >= 1 && Number(port) <= 65535)) {
    throw invalid(
      "A Kafka broker's address is not host:port.",
      'Write it like "kafka-1:9092", with no scheme or user.',
    );
  }
  return { host, port: Number(port) };
}

export function checkBrokers(brokers: readonly string[]): readonly string[] {
  if (!Array.isArray(brokers) || brokers.length === 0) {
    throw invalid("Kafka's brokers is not a list of addresses.", 'Give at least one, like ["kafka-1:9092"].');
  }
  for (const address of brokers) splitAddress(address);
  return brokers;
}

export async function seedBrokers({ brokers }: KafkaOptions): Promise<readonly string[]> {
  if (typeof brokers !== "function") return brokers;
  let listed: string[];
  try {
    listed = await brokers();
  } catch (cause) {
    throw new ContinuumError("unavailable", {
      problem: "Kafka's brokers function failed.",
      remedy: "Check it.",
      cause,
    });
  }
  return checkBrokers(listed);
}
