import type { Flow } from "continuum-pipeline";

/** Compiles only if the two are one type, which `any` is with nothing else. */
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
export function rowsAre<Expected>() {
  return <R>(_flow: Flow<R>, ..._proof: Same<R, Expected> extends true ? [] : [wrongRowType: R]): void => {};
}
