export interface Service {
  readonly name: string;
  readonly address: string;
  readonly ports: readonly number[];
  /** Installs what is missing, makes an empty data folder unless it `keepsData`, and says how to run the server. */
  prepare(keepsData: boolean): Promise<Launch>;
  answers(): Promise<boolean>;
  readonly stopSignal: NodeJS.Signals;
}

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly uid?: number;
  readonly gid?: number;
}
