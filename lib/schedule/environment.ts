// A scheduler sees none of the user's shell. This is what goes across, and what must not.

import { ACCOUNT_VARIABLES } from "../claude/account.ts";
import { realPath, statOf } from "../base/files.ts";
import { dirname, home, installedShim, shortPath, userPath } from "../base/paths.ts";
import { pathFolders } from "../process/programs.ts";
import { SECRET_VARIABLES } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { configValue } from "../install/config_file.ts";

const PATHS = [
  "CLAUDE_GUARD_STATE_DIR",
  "CLAUDE_GUARD_CONFIG",
  "CLAUDE_GUARD_NOTIFY_SCRIPT",
  "CLAUDE_CONFIG_DIR",
  "XDG_CACHE_HOME",
  "XDG_CONFIG_HOME",
  "XDG_DATA_HOME",
];
const VALUES = [
  "CLAUDE_GUARD_COOLDOWN_SECONDS",
  "CLAUDE_GUARD_FAILURE_THRESHOLD",
  "CLAUDE_GUARD_FAILURE_WINDOW_SECONDS",
  "CLAUDE_GUARD_PROBE_SECONDS",
  "CLAUDE_GUARD_FALLBACK_MODEL",
  "CLAUDE_GUARD_WEBHOOK_KIND",
];
const SECRET_KEYS = ["webhook_url", "heartbeat_url"];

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
  for (const name of [...PATHS, ...VALUES]) {
    const value = Deno.env.get(name)?.trim();
    if (!value) continue;
    // Claude keys its Keychain entry by the exact text of CLAUDE_CONFIG_DIR.
    env[name] = PATHS.includes(name) && !value.startsWith("/") ? userPath(value) : value;
  }
  if (Deno.env.get("CLAUDE_REAL_BIN") && settings.realBin) env.CLAUDE_REAL_BIN = settings.realBin;
  return env;
}

/** The name of a secret of ours that `text` contains, if there is one. */
export function secretIn(text: string, { webhookUrl, heartbeatUrl }: Settings): string | undefined {
  const secrets: [string, string | undefined][] = [
    ["the webhook URL", webhookUrl],
    ["the heartbeat URL", heartbeatUrl],
    ...SECRET_VARIABLES.map((name): [string, string | undefined] => [name, Deno.env.get(name)]),
  ];
  return secrets.find(([, value = ""]) => value.length >= 8 && text.includes(value))?.[0];
}

/** A sentence for each credential or URL that this shell has and a scheduled run will lack. */
export function leftBehind(settings: Settings): string[] {
  const notes: string[] = [];
  const credentials = ACCOUNT_VARIABLES.filter((name) =>
    !PATHS.includes(name) && Deno.env.get(name)
  );
  if (credentials.length > 0) {
    const file = shortPath(
      `${userPath(Deno.env.get("CLAUDE_CONFIG_DIR") || "~/.claude")}/settings.json`,
    );
    notes.push(
      `Scheduled runs will not see ${credentials.join(" or ")}: credentials are not copied from ` +
        `your shell. They use Claude's stored login, or what you put under "env" in ${file}.`,
    );
  }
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
