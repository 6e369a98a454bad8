// The executable: all that differs between its compiled and packed forms, and its permissions.

import manifest from "../../deno.json" with { type: "json" };
import { exactOutput, exactText } from "../base/bytes.ts";
import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { absolute, basename, noteFolderGone, realPath } from "../base/files.ts";
import { warn } from "../base/output.ts";
import {
  inherit,
  restoreVariable,
  SHELL_VARIABLES,
  tolerateStrayBytes,
  undoShell,
} from "../process/inherited.ts";
import { listen } from "../process/signals.ts";
import { PROVIDER_VARIABLES, REPOSITORY_VARIABLES } from "./variables.ts";

/** On the second line of the packed form, so that we can know a copy of ourselves. */
export const PACKED_MARK = "# claude-quota-guard, packed form";

const compiled = Deno.build.standalone;

export const VERSION = manifest.version;
export const FORM = compiled ? "compiled" : "packed";

const DELETED = " (deleted)";

/** The header's own $0. */
let calledAs = "claude-quota-guard";
let path: string | undefined;

/** Makes this process as the caller set it up, and returns the caller's arguments. */
export function start(): string[] {
  tolerateStrayBytes();
  let args = Deno.args;
  if (!compiled) [calledAs, ...args] = startPacked();
  // Now, since an upgrade may replace the file, or a job remove the link that led to it.
  executablePath();
  return args;
}

/** Linux adds " (deleted)" to the path of a program whose file has been replaced. */
export function livePath(reported: string): string {
  const live = reported.endsWith(DELETED) ? reported.slice(0, -DELETED.length) : reported;
  return realPath(reported) ?? realPath(live) ?? live;
}

/** The file that was started, with links followed. */
export function executablePath(): string {
  return path ??= livePath(compiled ? Deno.execPath() : absolute(calledAs));
}

/** The name that we were called by. Slow in the compiled form, so ask only when it matters. */
export async function calledName(): Promise<string> {
  return basename(compiled ? (await import("node:process")).argv0 : calledAs);
}

// Puts right what the packed form's header and `deno run` have changed of the caller's set-up.

/** The prefix under which the header keeps a variable from the runtime, or leaves us a note. */
export const HIDDEN_PREFIX = "CLAUDE_GUARD_HIDDEN_";

/** Variables that steer `deno run`. The header hides them, and children get them back. */
export const RUNTIME_VARIABLES = [
  "NODE_OPTIONS",
  "NODE_CHANNEL_FD",
  "DENO_DIR",
  "DENO_COMPAT",
  "DENO_COVERAGE_DIR",
  "DENO_V8_FLAGS",
  "DENO_DISABLE_NODE_SHIM",
  "DENO_NO_PACKAGE_JSON",
  "DENO_NO_UPDATE_CHECK",
];

/** Reads what the header has left under a name, and keeps it from our children. */
function take(name: string): string | undefined {
  const value = Deno.env.get(HIDDEN_PREFIX + name);
  Deno.env.delete(HIDDEN_PREFIX + name);
  return value;
}

/** The header copies its environment in parts that count down, as a variable holds only 128 KiB. */
function restoreEnvironment(): void {
  for (const name of RUNTIME_VARIABLES) restoreVariable(name, take(name));
  let copy = "";
  for (let number = 1, part; (part = take(`COPY_${number}`)); number++) copy = part + copy;
  const bytes = attempt(() => Uint8Array.fromBase64(copy));
  if (bytes?.length) undoShell(exactText(bytes));
}

/** `deno run` turns each byte that is not UTF-8 into U+FFFD. Linux still has the originals. */
function withStrayBytes(args: string[]): string[] {
  if (!args.some((arg) => arg.includes("\ufffd"))) return args;
  const line = exactOutput(["/bin/cat", `/proc/${Deno.pid}/cmdline`]);
  if (line) return line.split("\0").slice(-args.length - 1, -1);
  warn("An argument holds U+FFFD. If that stands for bytes that are not UTF-8, send them on stdin");
  return args;
}

/** `deno run` drops a carriage return from the end of an argument, so the header adds a dot. */
function callersArguments(): string[] {
  const args = withStrayBytes(Deno.args);
  return take("DOTTED") ? args.map((arg) => arg.slice(0, -1)) : args;
}

/** `deno run` answers SIGUSR1 by opening a debugger's port, and has no switch against that. */
async function closeDebugger(): Promise<void> {
  const { close } = process.getBuiltinModule("node:inspector");
  attempt(close);
  // The runtime may get to the signal after we do.
  for (const seconds of [0, 0.1]) await sleep(seconds).then(() => attempt(close));
}

/** Gives the name that we were called by, and then the caller's arguments. */
function startPacked(): string[] {
  restoreEnvironment();
  const [found, openFiles, lostFolder] = ["FOUND", "OPEN_FILES", "LOST_FOLDER"].map(take);
  if (found) inherit(Number(found), openFiles);
  if (lostFolder) noteFolderGone(lostFolder);
  // Not sooner: a refusal has ended by then, and the runtime itself listens only after 500 ms.
  addEventListener("load", () => listen(["SIGUSR1"], closeDebugger));
  return callersArguments();
}

const READABLE_VARIABLES = [
  "CLAUDE_*",
  "CLAUDECODE",
  "ANTHROPIC_*",
  "XDG_*",
  "HOME",
  "PATH",
  "SHELL",
  "TMPDIR",
  "TERM",
  "NO_COLOR",
  // Whether systemd or launchd has started us.
  "INVOCATION_ID",
  "XPC_SERVICE_NAME",
  ...PROVIDER_VARIABLES,
  ...REPOSITORY_VARIABLES,
  // How the network is reached, and whom it trusts.
  "HTTPS_PROXY",
  "https_proxy",
  "HTTP_PROXY",
  "http_proxy",
  "ALL_PROXY",
  "all_proxy",
  "NO_PROXY",
  "no_proxy",
  "NODE_EXTRA_CA_CERTS",
  "NODE_USE_SYSTEM_CA",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "DENO_CERT",
  "DENO_TLS_CA_STORE",
  // Claude's other settings.
  "DISABLE_*",
  "MCP_*",
  "BASH_DEFAULT_TIMEOUT_MS",
  "BASH_MAX_*",
  "MAX_THINKING_TOKENS",
  "MAX_MCP_OUTPUT_TOKENS",
  "API_TIMEOUT_MS",
  "VERTEX_REGION_*",
  ...SHELL_VARIABLES,
  ...RUNTIME_VARIABLES,
];

/** What both forms are built with. `narrow` takes away the rest at start-up. */
export function permissionFlags(): string[] {
  return [
    "--no-prompt",
    `--allow-env=${READABLE_VARIABLES.join(",")}`,
    // With a bare --allow-write, revoking does nothing.
    "--allow-read=/",
    "--allow-write=/",
    "--allow-net",
    // Jobs run any command, and a scoped list refuses to spawn while LD_* or DYLD_* is set.
    "--allow-run",
    "--allow-sys=hostname,uid",
  ];
}

/** What one command needs. */
export interface Scope {
  /** Absolute paths of the files and folders that it may write. */
  writes: string[];
  network: boolean;
}

/** Gives up, for the rest of this process, all that is outside `scope`. */
export function narrow(scope: Scope): void {
  for (const path of scope.writes) Deno.permissions.requestSync({ name: "write", path });
  // Revoking any other path drops the grant of "/" that covers it.
  Deno.permissions.revokeSync({ name: "write", path: "/claude-quota-guard-elsewhere" });
  if (!scope.network) Deno.permissions.revokeSync({ name: "net" });
}
