import type { Clock } from "../base/clock.ts";

/** What a config holds in place of a connection: it touches nothing until a project is opened. */
export interface Connector<Kind extends string, Port> {
  readonly kind: Kind;
  connect(context: ConnectContext): Promise<Port>;
}

export interface ConnectContext {
  /** The folder of the config file. Relative paths in a config start here. */
  readonly root: string;
  /** The project's data folder: `.continuum` in `root`, unless the config says otherwise. */
  readonly directory: string;
  readonly clock: Clock;
}
