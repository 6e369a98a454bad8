// A scheduler sees none of the user's shell. This is what goes across, and what must not.

import { attempt } from "../base/errors.ts";
import { realPath, statOf } from "../base/files.ts";
import { dirname, home, installedShim, shortPath, userPath } from "../base/paths.ts";
import { here, userSettingsFile } from "../claude/surroundings.ts";
import { pathFolders } from "../process/programs.ts";
import { SECRET_VARIABLES } from "../base/redact.ts";
import { LOGIN_DIR } from "../config/providers.ts";
import type { Settings } from "../config/settings.ts";
import { configValue } from "../config/config_value.ts";
import { isPath, type Sorted, sortVariables } from "./variables.ts";

const SECRET_KEYS = ["webhook_url", "heartbeat_url"];

/** The variables of this shell that we may read. Deno will not list them, so `env` does. */
function shellVariables(): Sorted {
  const { stdout } = new Deno.Command("/usr/bin/env", { cwd: "/" }).outputSync();
  const names = new TextDecoder().decode(stdout).match(/^\w+(?==)/gm) ?? [];
  const pairs = names.sort().map((name) => [name, attempt(() => Deno.env.get(name)?.trim())]);
  // That one means something even when it is empty.
  const set = pairs.filter(([name, value]) => value || (name === LOGIN_DIR && value === ""));
  return sortVariables(Object.fromEntries(set));
}

/** A path that is already absolute stays as it is: Claude keys its Keychain entry by that text. */
function anchored(name: string, value: string): string {
  const paths = name === "SSL_CERT_DIR" ? value.split(":") : [value];
  return paths.map((path) => !path || path.startsWith("/") ? path : userPath(path)).join(":");
}

/** The folders of the present PATH that will mean the same later, behind the shim's. */
function workingPath({ paths }: Settings, withShim: boolean): string {
  const lasting = (Deno.env.get("PATH") ?? "").split(":").filter((folder) => /^[/~]/.test(folder));
  // A job's own link folder is pruned along with its executable.
  const folders = pathFolders(lasting.join(":"))
    .filter((folder) => statOf(folder)?.isDirectory && !folder.startsWith(`${paths.data}/`));
  const shim = withShim ? [dirname(installedShim())] : [];
  return [...new Set([...shim, ...folders, "/usr/bin", "/bin"])].join(":");
}

/** The variables for a definition. None is a secret. */
export function carriedEnvironment(
  settings: Settings,
  withShim: boolean = realPath(installedShim()) !== undefined,
): Record<string, string> {
  const env: Record<string, string> = { HOME: home(), PATH: workingPath(settings, withShim) };
  for (const [name, value] of Object.entries(shellVariables().carried)) {
    env[name] = isPath(name) ? anchored(name, value) : value;
  }
  if (Deno.env.get("CLAUDE_REAL_BIN") && settings.realBin) env.CLAUDE_REAL_BIN = settings.realBin;
  return env;
}

/** The name of a secret of ours that `text` contains, if there is one. */
export function secretIn(text: string, { webhookUrl, heartbeatUrl }: Settings): string | undefined {
  const secrets: [string, string | undefined][] = [
    ["the webhook URL", webhookUrl],
    ["the heartbeat URL", heartbeatUrl],
    ...[...SECRET_VARIABLES, ...shellVariables().proxies]
      .map((name): [string, string | undefined] => [name, Deno.env.get(name)]),
  ];
  return secrets.find(([, value = ""]) => value.length >= 8 && text.includes(value))?.[0];
}

function claudeSettings(): string {
  return shortPath(userSettingsFile(here()));
}

/** One sentence about these variables, or none if there are none. */
function unseen(names: string[], advice: string): string[] {
  return names.length > 0 ? [`Scheduled runs will not see ${names.join(" or ")}: ${advice}`] : [];
}

export function proxyNotes({ proxies }: Sorted = shellVariables()): string[] {
  return unseen(
    proxies,
    `a proxy's password is a secret. For Claude, put it under "env" in ${claudeSettings()}. ` +
      "Scheduled alerts will go without the proxy, unless a notify script sets it and sends them.",
  );
}

/** A sentence for each kind of setting that this shell has and a scheduled run will lack. */
export function leftBehind(settings: Settings): string[] {
  const sorted = shellVariables();
  const where = `under "env" in ${claudeSettings()}`;
  const notes = [
    ...unseen(
      sorted.credentials,
      "credentials are not copied from your shell. They use Claude's stored login, or what you " +
        `put ${where}.`,
    ),
    ...proxyNotes(sorted),
    ...unseen(sorted.others, `what may be a secret is not copied. Put what Claude needs ${where}.`),
  ];
  for (const key of SECRET_KEYS) {
    const variable = `CLAUDE_GUARD_${key.toUpperCase()}`;
    const value = Deno.env.get(variable)?.trim();
    if (!value || value === configValue(settings, key)) continue;
    notes.push(
      `Scheduled runs will not see ${variable}: it is a secret, set only in your shell. ` +
        `Put it in ${shortPath(settings.configPath)} as ${key}.`,
    );
  }
  return notes;
}
