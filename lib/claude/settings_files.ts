// Claude's own settings files, as far as they bear on whose call it is.

import { attempt } from "../system/errors.ts";
import { statOf } from "../system/files.ts";
import { userPath } from "../system/paths.ts";

/** What a settings file's `env` may say of who calls the API, and by what route. */
const CARRIED =
  /^(ANTHROPIC_|AWS_|CLOUD_ML_|GOOGLE_|CLAUDE_CODE_(USE|OAUTH|SKIP|CLIENT)_|NODE_EXTRA_CA_CERTS$|(HTTPS?|NO)_PROXY$)/i;

/** The settings that mention any of `keys`, weakest first. `argument` is the value of --settings. */
function settingsWith(keys: string[], argument?: string): Record<string, unknown>[] {
  const files = [
    `${Deno.env.get("CLAUDE_CONFIG_DIR") || userPath("~/.claude")}/settings.json`,
    ".claude/settings.json",
    ".claude/settings.local.json",
  ];
  // A pipe, as from <(...), can be read only once, and that is for claude to do.
  if (argument && statOf(argument)?.isFile) files.push(argument);
  return [...files.map((path) => attempt(() => Deno.readTextFileSync(path))), argument]
    .filter((text) => keys.some((key) => text?.includes(`"${key}"`)))
    .map((text) => Object(attempt(() => JSON.parse(text!.trim()))));
}

/** The credentials in the settings, which beat those in the environment. */
export function credentialSettings(
  argument?: string,
): { env: Record<string, string>; helper?: string } {
  const env: Record<string, string> = {};
  let helper: string | undefined;
  for (const settings of settingsWith(["env", "apiKeyHelper"], argument)) {
    if (typeof settings.apiKeyHelper === "string") helper = settings.apiKeyHelper;
    for (const [name, value] of Object.entries(Object(settings.env))) {
      if (CARRIED.test(name)) env[name] = String(value);
    }
  }
  return { env, helper };
}

/** The user's choices that a call which ignores their settings must still respect. */
export function userChoices(): { deny: string[]; model?: string } {
  const all = settingsWith(["deny", "model"]);
  const isText = (value: unknown): value is string => typeof value === "string";
  return {
    deny: all.flatMap(({ permissions }) => Object(permissions).deny).filter(isText),
    model: all.map(({ model }) => model).findLast(isText),
  };
}
