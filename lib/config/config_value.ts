// What the config file itself says, which is all that a scheduled run has.

import { parse } from "smol-toml";
import { attempt } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { userPath } from "../base/paths.ts";
import type { Settings } from "./settings.ts";

export function parsedConfig(text: string): Record<string, unknown> | undefined {
  return attempt(() => parse(text));
}

/** A key's value in the file itself, whatever the environment says. */
export function configValue({ configPath }: Settings, key: string): unknown {
  return parsedConfig(attempt(() => readText(configPath)) ?? "")?.[key];
}

/** The config's `real_bin`. A scheduled run has this, and not the variable of a person's shell. */
export function configuredClaude(settings: Settings): string | undefined {
  const value = configValue(settings, "real_bin");
  if (typeof value !== "string" || value === "") return undefined;
  return value.includes("/") ? userPath(value) : value;
}
