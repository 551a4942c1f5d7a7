import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, vi } from "vitest";

/** The built command, as it is installed. `npm test` builds it first. */
export const bin = fileURLToPath(new URL("../../../dist/app/cli/bin.cjs", import.meta.url));

export interface Outcome {
  readonly status: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly bytes: Buffer;
  readonly stderr: string;
}

/** A project in a temporary folder with nothing installed. Commands are split at spaces. */
export class Folder {
  readonly path = realpathSync(mkdtempSync(join(tmpdir(), "continuum-cli-")));
  /** Compiling the config is a third of a short command, so only the first one in a folder does it. */
  readonly configCache = `${this.path}-compiled`;
  readonly #children: ChildProcessWithoutNullStreams[] = [];
  readonly #env: NodeJS.ProcessEnv;

  constructor(files: Record<string, string> = {}, env: NodeJS.ProcessEnv = {}) {
    this.#env = { ...process.env, CONTINUUM_CONFIG_CACHE: this.configCache, ...env };
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  write(name: string, text: string): void {
    writeFileSync(this.file(name), text);
  }

  start(command: string) {
    const child = spawn(bin, command.split(" ").filter(Boolean), { cwd: this.path, env: this.#env });
    this.#children.push(child);
    const [out, err]: [Buffer[], Buffer[]] = [[], []];
    child.stdout.on("data", (chunk) => out.push(chunk));
    child.stderr.on("data", (chunk) => err.push(chunk));
    const stderr = () => Buffer.concat(err).toString();
    const ended = once(child, "close").then(([status, signal]): Outcome => {
      const bytes = Buffer.concat(out);
      return { status, signal, bytes, stdout: bytes.toString(), stderr: stderr() };
    });
    const untilLogged = (text: string) =>
      vi.waitFor(() => expect(stderr()).toContain(text), { timeout: 60_000, interval: 20 });
    return { child, ended, untilLogged };
  }

  run(command: string): Promise<Outcome> {
    return this.start(command).ended;
  }

  /** What a command that must succeed printed. */
  async text(command: string): Promise<string> {
    const { status, stdout, stderr } = await this.run(command);
    expect(status, `continuum ${command}\n${stderr}`).toBe(0);
    return stdout;
  }

  async json(command: string) {
    return JSON.parse(await this.text(`${command} --json`));
  }

  async remove(): Promise<void> {
    const alive = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(alive.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    for (const path of [this.path, this.configCache]) rmSync(path, { recursive: true, force: true });
  }
}
