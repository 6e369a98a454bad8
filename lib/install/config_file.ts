// Writes the user's config file. `lib/config/settings.ts` reads it.

import { decodeStrictly } from "../base/bytes.ts";
import { attempt } from "../base/errors.ts";
import { realPath, replaceFile, shortPath } from "../base/files.ts";
import {
  configValue,
  parsedConfig,
  SETTING_ROWS,
  type SettingRow,
  type Settings,
} from "../config/settings.ts";
import { type Change, isTaken, toReplace } from "../schedule/change.ts";

function templateEntry({ key, help, unset, example = unset }: SettingRow): string {
  const lines = help.match(/\S.{0,76}(?= |$)/g)!;
  return [...lines, `${key} = ${JSON.stringify(example)}`].map((line) => `# ${line}\n`).join("");
}

const TEMPLATE = `# Settings of claude-quota-guard. Every call reads this file, so no plist, unit
# or crontab has to repeat them. A variable such as CLAUDE_GUARD_WEBHOOK_URL
# overrides its key. Keep the file private: its URLs are secrets.

${SETTING_ROWS.map(templateEntry).join("\n")}`;

const BOM = "\ufeff";

/** Where a key belongs: on its own line, or else in place of the template's example. */
function placesOf(key: string): RegExp[] {
  const value = String.raw`("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s#]+)`;
  const example = TEMPLATE.split("\n").find((line) => line.startsWith(`# ${key} = `))!;
  return [
    new RegExp(String.raw`^[ \t]*(["']?)${key}\1[ \t]*=[ \t]*${value}`, "m"),
    new RegExp(`^${RegExp.escape(example)}`, "m"),
  ];
}

/** The config with one key set and all else as it was. Undefined if that cannot be done. */
function withKey(config: string, key: string, value: string | boolean): string | undefined {
  const [bom, text] = config.startsWith(BOM) ? [BOM, config.slice(1)] : ["", config];
  // The library's writer would be loaded by every call. The result is parsed and checked below.
  const line = `${key} = ${JSON.stringify(value)}`;
  const place = placesOf(key).find((pattern) => pattern.test(text));
  // At the end it could fall under a [section].
  const edited = place
    ? text.replace(place, () => line)
    : line + (text.includes("\r\n") ? "\r\n" : "\n") + text;
  const [before, after] = [parsedConfig(text), parsedConfig(edited)];
  if (!before || after?.[key] !== value) return undefined;
  const rest = (keys: object): string => JSON.stringify({ ...keys, [key]: undefined });
  return rest(before) === rest(after) ? bom + edited : undefined;
}

/** The file behind the config's path, which a dotfiles manager may have made a link. */
function configTarget({ configPath }: Settings): string {
  return realPath(configPath) ?? configPath;
}

export function configWrites(settings: Settings): string[] {
  return toReplace(configTarget(settings));
}

type StoredKeys = Partial<
  Record<"webhook_url" | "real_bin" | "report_at" | "replies", string | boolean>
>;

function describeKey([key, value]: [string, string | boolean]): string {
  if (key === "replies") return "replies on";
  if (key === "webhook_url") return "the webhook";
  return key === "real_bin" ? `the real claude's path, ${value}` : `a daily report at ${value}`;
}

/** Writes a config if there is none, and stores those of `keys` that have a value. */
export function configChanges(settings: Settings, keys: StoredKeys): Change[] {
  const [path, shown] = [configTarget(settings), shortPath(settings.configPath)];
  const exists = isTaken(path);
  const fresh = Object.entries(keys)
    .filter(([key, value]) => value && value !== configValue(settings, key));
  if (exists && fresh.length === 0) return [];
  const what = fresh.map(describeKey).join(" and ");
  function newText(): string {
    let text = exists ? attempt(() => decodeStrictly(Deno.readFileSync(path))) : TEMPLATE;
    for (const [key, value] of fresh) if (text !== undefined) text = withKey(text, key, value);
    if (text !== undefined) return text;
    throw new Error(`Cannot store ${what} in ${shown}: make it readable, valid TOML first`);
  }
  // A config that cannot be edited must stop the install before anything has changed.
  newText();
  return [{
    summary: exists
      ? `Set ${fresh.map(([key]) => key).join(" and ")} in ${shown}, and make the file private`
      : `Write a private config${what && ` with ${what}`}, ${shown}`,
    writes: configWrites(settings),
    apply: () => replaceFile(path, newText()),
  }];
}
