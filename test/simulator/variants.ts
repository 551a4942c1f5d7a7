import { families } from "../laws/families/table.ts";
import { withErasing } from "./erasing.ts";
import { withIceberg } from "./iceberg.ts";
import { withLayers } from "./layers.ts";
import { Random } from "./random.ts";
import { scenarioOf, withExpiry, withFamily } from "./scenario.ts";
import { withSealing } from "./sealing.ts";

/** A scenario has at most one of these. */
export const themes = { expiry: withExpiry, layers: withLayers, sealing: withSealing, erasing: withErasing };

export const familyNames = [...Object.keys(families), "all"];

/** The variant that `--mixed` gives a seed. Timers have a larger share than other families, since few other plans have any. */
export function mixedVariantOf(seed: number) {
  const random = new Random(~(13 * seed));
  return {
    theme: random.pick(undefined, undefined, "expiry", "layers", "layers", "sealing", "sealing", "erasing", "erasing"),
    family: random.pick(undefined, undefined, undefined, "timers", random.pick(...familyNames)),
    iceberg: random.oneIn(8),
  };
}

/** A seed's scenario, as a variant changes it. */
export function variedScenarioOf(seed: number, { theme, family, iceberg }) {
  const plain = family ? withFamily(scenarioOf(seed), seed, family, theme === "sealing") : scenarioOf(seed);
  const varied = theme ? themes[theme](plain, seed) : plain;
  return iceberg ? withIceberg(varied) : varied;
}

/** The flags that choose a variant. */
export function flagsOf({ theme, family, iceberg }): string {
  return [theme && `--${theme}`, family && `--family ${family}`, iceberg && "--iceberg"].filter(Boolean).join(" ");
}
