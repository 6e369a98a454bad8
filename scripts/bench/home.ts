// A scratch home for one of the two guards, cut off from the real one and from the schedulers.

import { configChanges } from "../../lib/install/config_file.ts";
import { discard, replaceFile } from "../../lib/base/files.ts";
import { loadSettings, type Settings } from "../../lib/config/settings.ts";
import { EXECUTABLE, ROOT } from "../run.ts";
import { python } from "./python.ts";

export type Guard = "ours" | "classic";

const SHADOWED = ["crontab", "launchctl", "systemctl", "loginctl", "notify-send", "osascript"];

export interface Output {
  code: number;
  stdout: string;
  stderr: string;
}

/** What the product's own code does under these variables. */
export function withEnv<T>(env: Record<string, string>, action: () => T): T {
  for (const [name, value] of Object.entries(env)) Deno.env.set(name, value);
  try {
    return action();
  } finally {
    for (const name of Object.keys(env)) Deno.env.delete(name);
  }
}

export class Home {
  readonly root: string = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "guard-bench-" }));
  readonly path: string = `${this.root}/home`;
  /** First on PATH, where our guard finds it on each call. */
  readonly claude: string = `${this.root}/bin/claude`;
  readonly settings: Settings = withEnv({
    CLAUDE_GUARD_CONFIG: `${this.path}/.config/claude-quota-guard/config.toml`,
    CLAUDE_GUARD_STATE_DIR: `${this.path}/.claude/state`,
  }, loadSettings);
  /** The words that start the guard. */
  readonly command: string[];
  /** The whole environment of every command. */
  readonly env: Record<string, string> = {
    HOME: this.path,
    PATH: `${this.root}/bin:/usr/bin:/bin`,
    TMPDIR: this.root,
    TZ: "UTC",
    // Shared, so that the packed form is unpacked once.
    XDG_CACHE_HOME: `${ROOT}/.cache/bench`,
  };

  /** Ends what is still running, as after an error. */
  readonly #over = new AbortController();

  /** Ours gets the config that `install` writes, with `webhook` if there is one. */
  constructor(guard: Guard, webhook?: string) {
    for (const name of SHADOWED) this.script(`${this.root}/bin/${name}`, "exit 127");
    // A job's "$CLAUDE" starts the classic guard by its first line, which looks on PATH.
    Deno.symlinkSync(python().path, `${this.root}/bin/python3`);
    this.script(this.claude, "echo OK");
    this.onAlert("exit 0");
    if (guard === "classic") {
      this.command = [python().path, `${import.meta.dirname}/classic_guard.py`];
      this.env.CLAUDE_REAL_BIN = this.claude;
    } else {
      this.command = [EXECUTABLE];
      for (const change of configChanges(this.settings, { webhook_url: webhook })) change.apply();
    }
  }

  script(path: string, body: string): string {
    replaceFile(path, `#!/bin/sh\n${body}\n`, 0o755);
    return path;
  }

  /** Sets the notify script that both guards call, with the message as `$2`. */
  onAlert(body: string): void {
    this.script(`${this.path}/.discord/notify.sh`, body);
  }

  async guard(
    args: string[],
    env: Record<string, string> = {},
    cwd: string = this.path,
  ): Promise<Output> {
    const [program, ...first] = this.command;
    const { code, stdout, stderr } = await new Deno.Command(program, {
      args: [...first, ...args],
      cwd,
      clearEnv: true,
      env: { ...this.env, ...env },
      stdin: "null",
      signal: this.#over.signal,
    }).output();
    const decoder = new TextDecoder();
    return { code, stdout: decoder.decode(stdout), stderr: decoder.decode(stderr) };
  }

  [Symbol.dispose](): void {
    this.#over.abort();
    discard(this.root);
  }
}
