// A scratch home in which to drive the built executable, with a scripted claude, a loopback
// webhook and a simulated clock.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { dirname, discard, namesIn, readText } from "../../lib/base/files.ts";
import { shellWord } from "../../lib/base/text.ts";
import { statePaths } from "../../lib/config/paths.ts";
import { EXECUTABLE, TEST_CACHE } from "../../scripts/run.ts";
import { NOW, OK } from "./replies.ts";
import { startWebhook } from "./webhook.ts";

export { EXECUTABLE };

/** Logs each call, then runs the script for its kind: a call of the guard's own, or a caller's. */
const SCRIPTED_CLAUDE = `#!/bin/sh
script=\${0%/*}/reply
kind=call
if [ "$CLAUDE_GUARD_OWN_CALL" = last-words ]; then
  kind=last-words
  script=$script-last-words
  [ -f "$script" ] || script=/dev/null
elif [ -n "$CLAUDE_GUARD_OWN_CALL" ]; then
  kind=own
  [ -f "$script-own" ] && script=$script-own
fi
printf '%s\\037' "$kind" "$PWD" "$@" '\x1e' >> "\${0%/*}/calls"
. "$script"
`;

/** No test may reach the real desktop, crontab or service manager. */
const HIDDEN_PROGRAMS = {
  "notify-send": "desktop",
  osascript: "desktop",
  crontab: "absent",
  launchctl: "absent",
  systemctl: "absent",
  loginctl: "absent",
};

function asScript(reply) {
  if (typeof reply === "string") return reply;
  const { stdout = "", stderr = "", exit = 0 } = reply;
  return `printf %s ${shellWord(stdout)}; printf %s ${shellWord(stderr)} >&2; exit ${exit}\n`;
}

export class Sandbox {
  /** The simulated time. Set it to undefined for the real clock. */
  now = NOW;
  // Not in macOS's own temporary folder, whose long name overfills a cron line.
  root = Deno.realPathSync(Deno.makeTempDirSync({ dir: "/tmp", prefix: "guard-test-" }));
  home = `${this.root}/home`;
  /** The folder that commands start in. */
  work = `${this.root}/work`;
  realClaude = `${this.root}/real/claude`;
  stateFile = `${this.home}/.claude/state/claude-quota-circuit.json`;
  dataDir = `${this.home}/.claude/state/claude-quota-guard`;
  paths = statePaths(`${this.home}/.claude/state`);
  configFile = `${this.home}/.config/claude-quota-guard/config.toml`;
  webhook = startWebhook();
  /** The whole environment of every command. An undefined value is left out. */
  env = {
    HOME: this.home,
    PATH: `${this.root}/bin:/usr/bin:/bin`,
    TMPDIR: `${this.root}/tmp`,
    TZ: "UTC",
    // Apple's Python would write a cache into the home.
    PYTHONDONTWRITEBYTECODE: "1",
    XDG_CACHE_HOME: TEST_CACHE,
    CLAUDE_REAL_BIN: this.realClaude,
    CLAUDE_GUARD_WEBHOOK_URL: `${this.webhook.origin}/hooks/very-secret-path`,
  };
  #started = [];

  constructor() {
    for (const folder of [this.home, this.work, this.env.TMPDIR]) Deno.mkdirSync(folder);
    this.script(this.realClaude, SCRIPTED_CLAUDE);
    this.claude(OK);
    Deno.mkdirSync(`${this.root}/bin`);
    for (const [name, program] of Object.entries(HIDDEN_PROGRAMS)) {
      Deno.symlinkSync(`${import.meta.dirname}/programs/${program}`, `${this.root}/bin/${name}`);
    }
  }

  /** An absolute path. Relative ones are taken from the work folder. */
  path(path) {
    return path.startsWith("/") ? path : `${this.work}/${path}`;
  }

  write(path, content, mode = 0o644) {
    Deno.mkdirSync(dirname(this.path(path)), { recursive: true });
    const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
    // By rename, since a running script may be reading the old one.
    const draft = `${this.path(path)}.new`;
    Deno.writeFileSync(draft, bytes, { mode });
    Deno.renameSync(draft, this.path(path));
    return this.path(path);
  }

  /** A file's text, or undefined if it is not there. */
  read(path) {
    return readText(this.path(path));
  }

  script(path, body) {
    return this.write(path, body.startsWith("#!") ? body : `#!/bin/sh\n${body}\n`, 0o755);
  }

  /** Sets what claude does: `{stdout, stderr, exit}` or shell code. `own` is for probes and diagnoses. */
  claude(reply, own = reply) {
    this.write(`${this.root}/real/reply`, asScript(reply));
    this.write(`${this.root}/real/reply-own`, asScript(own));
  }

  /** Sets what the model does that reads last words. By default it gives no answer. */
  lastWordsModel(reply) {
    this.write(`${this.root}/real/reply-last-words`, asScript(reply));
  }

  #calls(wanted) {
    return (this.read(`${this.root}/real/calls`) ?? "").split("\x1e\x1f").filter(Boolean)
      .map((entry) => entry.split("\x1f").slice(0, -1))
      .filter(([kind]) => kind === wanted).map(([, cwd, ...args]) => ({ cwd, args }));
  }

  /** The callers' calls that reached claude, as `{cwd, args}`. */
  get calls() {
    return this.#calls("call");
  }

  /** The guard's own calls: probes and diagnoses. */
  get probes() {
    return this.#calls("own");
  }

  get readingsOfLastWords() {
    return this.#calls("last-words");
  }

  #accepted(field) {
    return this.webhook.accepted.filter(({ url }) => url.pathname.startsWith("/hooks/"))
      .map(({ body }) => JSON.parse(body)[field]);
  }

  /** The text of each alert that the webhook has accepted. */
  get alerts() {
    return this.#accepted("text");
  }

  /** The documented lines of the alerts, without the product's name. A joined alert has several. */
  get titles() {
    return this.alerts.flatMap((text) =>
      /(\nclaude-quota-guard .*)+(?=\nHost: .*$)/.exec(text)[0].split("\nclaude-quota-guard ")
        .slice(1)
    );
  }

  get headlines() {
    return this.#accepted("headline");
  }

  /** The text of every file under a folder, joined: for proving that something is nowhere in it. */
  everythingIn(folder) {
    if (!Deno.lstatSync(folder).isDirectory) {
      return Deno.lstatSync(folder).isFile ? this.read(folder) : "";
    }
    return namesIn(folder).map((name) => this.everythingIn(`${folder}/${name}`)).join("\n");
  }

  /** Starts any program here, and gives its process. Options: env, cwd, stdin, stdout, stderr. */
  spawn([program, ...args], { env = {}, cwd = this.work, ...streams } = {}) {
    const all = { ...this.env, CLAUDE_GUARD_NOW: this.now?.toString(), ...env };
    const child = new Deno.Command(program, {
      args,
      cwd,
      clearEnv: true,
      env: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
      ...streams,
    }).spawn();
    this.#started.push(child);
    return child;
  }

  /** Starts any program, and gives `{pid, kill, done}`. `input` is text for its stdin. */
  launch(command, { input, ...options } = {}) {
    const child = this.spawn(
      command,
      input === undefined ? options : { ...options, stdin: "piped" },
    );
    if (input !== undefined) new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
    const decode = (bytes) => new TextDecoder().decode(bytes);
    const done = child.output().then(({ code, signal, stdout, stderr }) => (
      { code, signal, bytes: stdout, stdout: decode(stdout), stderr: decode(stderr) }
    ));
    return { pid: child.pid, kill: (signal) => child.kill(signal), done };
  }

  /** Starts the guard without waiting for it. */
  start(args, options) {
    return this.launch([EXECUTABLE, ...args], options);
  }

  /** Runs the guard, and gives `{code, signal, stdout, stderr, bytes}`. */
  run(args, options) {
    return this.start(args, options).done;
  }

  /** Runs shell code in which $GUARD is the executable. */
  shell(code, options = {}) {
    const env = { GUARD: EXECUTABLE, ...options.env };
    return this.launch(["/bin/sh", "-c", code], { ...options, env }).done;
  }

  /** Runs any program on a terminal. Both of its streams come back as stdout. */
  inTerminal(command, options) {
    const script = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
try:
    while data := os.read(terminal, 4096): os.write(1, data)
except OSError: pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;
    return this.launch(["python3", "-c", script, ...command], options).done;
  }

  /** One `claude -p hi` through the guard. */
  call(args = [], options) {
    return this.run(["-p", "hi", ...args], options);
  }

  /** One firing of a job whose command is shell code. */
  job(label, code, jobOptions = [], options) {
    return this.run(["--job", label, ...jobOptions, "--", "sh", "-c", code], options);
  }

  async status() {
    return JSON.parse((await this.run(["--status"])).stdout);
  }

  async [Symbol.asyncDispose]() {
    for (const child of this.#started) {
      try {
        child.kill("SIGKILL");
      } catch {
        // It has exited.
      }
    }
    await Promise.all(this.#started.map((child) => child.status));
    await this.webhook.close();
    discard(this.root);
  }
}

export function isPacked() {
  using file = Deno.openSync(EXECUTABLE);
  const start = new Uint8Array(2);
  file.readSync(start);
  return new TextDecoder().decode(start) === "#!";
}

/** Only so that a broken rule fails its test and does not hang the suite. */
const DEADLINE_MINUTES = 5;

/** A test that is given a sandbox of its own. */
export function e2e(name, body, options = {}) {
  Deno.test({ name, sanitizeOps: false, sanitizeResources: false, ...options }, async () => {
    await using box = new Sandbox();
    const { promise: late, reject } = Promise.withResolvers();
    const error = new Error(`The test did not end within ${DEADLINE_MINUTES} minutes`);
    const timer = setTimeout(reject, DEADLINE_MINUTES * 60_000, error);
    await Promise.race([body(box), late]).finally(() => clearTimeout(timer));
  });
}

/** Waits until `condition` holds. The limit only keeps a broken test from hanging. */
export async function until(condition, what = String(condition)) {
  const giveUp = Date.now() + 120_000;
  while (true) {
    const asked = Date.now();
    if (await condition()) return;
    if (Date.now() > giveUp) throw new Error(`Gave up waiting for ${what}`);
    // A condition that starts the guard would otherwise take a whole core from what it waits for.
    const pause = Math.min(40 + 3 * (Date.now() - asked), 1000);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Whether a process is still running. A zombie is not. */
export function isAlive(pid) {
  const { stdout } = new Deno.Command("ps", { args: ["-o", "stat=", "-p", `${pid}`.trim()] })
    .outputSync();
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}

/** Whether a job's guard has recorded that its command has started. */
export function hasCommand(box) {
  if (!box.read(box.paths.database)?.includes('"group"')) return false;
  // The file's bytes may be those of a transaction that a kill would still undo.
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  return db.prepare("SELECT 1 FROM runs WHERE more ->> '$.live.group'").get() !== undefined;
}

/** Waits until a job's command is at its PAUSE, and its guard has noted that and can be killed. */
export function untilCommandRuns(box) {
  return until(() => box.read("started") && hasCommand(box));
}

export async function repeat(times, action) {
  for (let i = 0; i < times; i++) await action(i);
}

/** Asserts that `text` holds each of `parts`. */
export function assertHas(text, ...parts) {
  for (const part of parts) assert.ok(text?.includes(part), `"${part}" is not in:\n${text}`);
}

/** Shell code that says it has started, and then waits for a file named `go`, or the sandbox's end. */
export const PAUSE = "echo $$ > started; while [ -f started ] && [ ! -f go ]; do sleep 0.05; done";
