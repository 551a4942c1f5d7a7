import { invalid } from "../../core/base/errors.ts";
import { type DataType, typeIn } from "../../core/base/schema/data-type.ts";
import { stepsOf } from "../../core/operators/common/analysis/tree.ts";
import type { Step } from "../../core/operators/step.ts";
import type { Config } from "../config.ts";

/** Turns the texts of `--key` into values of the key columns of a job's join or `process` step. */
export function parseKey(
  config: Config,
  where: { readonly job: string; readonly kind: "join" | "process"; readonly step: string | undefined },
  texts: readonly string[] | undefined,
): unknown {
  if (!texts) return undefined;
  const plan = planOf(config, where.job);
  const candidates = (plan ? stepsOf(plan) : []).flatMap((step) => {
    if (!("name" in step) || (step.kind === "process") !== (where.kind === "process")) return [];
    if ((where.step ?? step.name) !== step.name) return [];
    const [input, keys] = step.kind === "process" ? [step.input, step.keys] : [step.left, step.leftKeys];
    return [keys.map((key) => typeIn(input.columns, key))];
  });
  const types = candidates.find((candidate) => candidate.length === texts.length);
  const values = texts.map((text, at) => keyValue(text, types?.[at]));
  return values.length === 1 ? values[0] : values;
}

function planOf(config: Config, job: string): Step | undefined {
  return config.jobs?.find(({ name }) => name === job)?.spec.plan;
}

function keyValue(text: string, type: DataType | undefined): unknown {
  if (!type || ["string", "bigint", "decimal", "timestamp"].includes(type.kind)) return text;
  if (type.kind === "int" && /^-?\d+$/.test(text)) return Number(text);
  try {
    return JSON.parse(text);
  } catch {
    throw invalid(`--key is ${JSON.stringify(text)}, but its column holds ${type.kind} values.`, "Give one of those.");
  }
}
