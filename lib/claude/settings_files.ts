// Claude's own settings files, as far as they bear on whose call it is.

import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { userPath } from "../base/paths.ts";

/** What a settings file's `env` may say of who calls the API, and by what route. */
const CARRIED =
  /^(ANTHROPIC_|AWS_|CLOUD_ML_|GOOGLE_|CLAUDE_CODE_(USE|OAUTH|SKIP|CLIENT)_|NODE_EXTRA_CA_CERTS$|(HTTPS?|NO)_PROXY$)/i;

/** The settings that mention any of `keys`, weakest first. `argument` is the value of --settings. */
function settingsWith(keys: string[], argument?: string): Record<string, unknown>[] {
  const project = `${attempt(() => Deno.cwd()) ?? "."}/.claude`;
  const user = Deno.env.get("CLAUDE_CONFIG_DIR") || userPath("~/.claude");
  // They are one folder where cron starts a job, in the home.
  const files = [...new Set([user, project])].map((folder) => `${folder}/settings.json`);
  files.push(`${project}/settings.local.json`);
  // A pipe, as from <(...), can be read only once, and that is for claude to do.
  if (argument && statOf(argument)?.isFile) files.push(argument);
  return [...files.map((path) => attempt(() => Deno.readTextFileSync(path))), argument]
    .filter((text) => keys.some((key) => text?.includes(`"${key}"`)))
    .map((text) => Object(attempt(() => JSON.parse(text!.trim()))));
}

export interface CallerSettings {
  /** These beat the environment. */
  env: Record<string, string>;
  helper?: string;
  model?: string;
}

/** What the settings say of a call's credential and model. */
export function callerSettings(argument?: string): CallerSettings {
  const found: CallerSettings = { env: {} };
  for (
    const { env, apiKeyHelper, model } of settingsWith(["env", "apiKeyHelper", "model"], argument)
  ) {
    if (typeof apiKeyHelper === "string") found.helper = apiKeyHelper;
    if (typeof model === "string") found.model = model;
    for (const [name, value] of Object.entries(Object(env))) {
      if (CARRIED.test(name)) found.env[name] = String(value);
    }
  }
  return found;
}

/** The user's deny rules, which a call that ignores their settings must still obey. */
export function denyRules(): string[] {
  return settingsWith(["deny"]).flatMap(({ permissions }) => Object(permissions).deny)
    .filter((rule) => typeof rule === "string");
}
