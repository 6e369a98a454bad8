// The settings, from the environment and the config file.

import { parse, TomlError } from "smol-toml";
import { parseDuration, simulatedTime } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { readText, userPath } from "../base/files.ts";
import { keepSecret } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import { DEFAULT_STATE_DIR, type StatePaths, statePaths } from "./paths.ts";

const WEBHOOK_KINDS = ["discord", "slack", "telegram", "ntfy", "json"] as const;
export type WebhookKind = typeof WEBHOOK_KINDS[number];

const MAX_CONFIG_BYTES = 64 * 1024;

export interface Settings {
  realBin?: string;
  cooldownSeconds: number;
  failureThreshold: number;
  failureWindowSeconds: number;
  probeSeconds: number;
  fallbackModel?: string;
  /** How long a call outside a job waits for Claude. */
  waitSeconds: number;
  notifyScript: string;
  webhookUrl?: string;
  webhookKind?: WebhookKind;
  heartbeatUrl?: string;
  /** The folder of the circuit file. */
  stateDir: string;
  paths: StatePaths;
  configPath: string;
  /** What was ignored, each with its fix. A bad value gives way to the next source. */
  problems: string[];
}

interface ValueType<T> {
  read(text: string): T | undefined;
  expected: string;
  secret?: boolean;
}

function seconds(least: number): ValueType<number> {
  return {
    read(text) {
      const value = Math.round(parseDuration(text) ?? -1);
      return value >= least ? value : undefined;
    },
    expected: `a number of seconds from ${least}, or a duration such as 15m`,
  };
}

const PATH: ValueType<string> = { read: userPath, expected: "a path" };
const PROGRAM: ValueType<string> = {
  read: (text) => text.includes("/") ? userPath(text) : text,
  expected: "a path",
};
const COUNT: ValueType<number> = {
  read: (text) => /^[1-9]\d{0,5}$/.test(text) ? Number(text) : undefined,
  expected: "a whole number from 1",
};
const MODEL: ValueType<string> = {
  read: (text) => /^\w\S*$/.test(text) ? text : undefined,
  expected: "a model such as sonnet",
};
const KIND: ValueType<WebhookKind> = {
  read: (text) => WEBHOOK_KINDS.find((kind) => kind === text.toLowerCase()),
  expected: `one of ${WEBHOOK_KINDS.join(", ")}`,
};
const HTTP_URL: ValueType<string> = {
  read: (text) => isHttpUrl(text) ? text : undefined,
  expected: "a URL that starts with https:// or http://",
  secret: true,
};

export function isHttpUrl(text: string): boolean {
  return (text.startsWith("https://") || text.startsWith("http://")) && !text.includes(" ") &&
    URL.canParse(text);
}

function readConfig(path: string, problems: string[]): Record<string, unknown> {
  try {
    const text = readText(path);
    if (text === undefined) return {};
    if (text.length > MAX_CONFIG_BYTES) throw new Error("it is over the limit of 64 KiB");
    return parse(text);
  } catch (error) {
    // The parser's message goes on to quote the line, which may hold a secret.
    const why = error instanceof TomlError
      ? `line ${error.line}: ${error.message.split("\n")[0]}. Write key = "value", saved as UTF-8`
      : messageOf(error);
    problems.push(`Ignoring the config ${path}: ${why}`);
    return {};
  }
}

/** Reads the settings: the environment first, then the config file, then the defaults. */
export function loadSettings(): Settings {
  const problems: string[] = [];
  const chosenConfig = Deno.env.get("CLAUDE_GUARD_CONFIG");
  const configPath = userPath(chosenConfig || "~/.config/claude-quota-guard/config.toml");
  const config = readConfig(configPath, problems);
  const keys: string[] = [];

  function setting<T>(key: string, type: ValueType<T>): T | undefined {
    keys.push(key);
    const variable = `CLAUDE_${key === "real_bin" ? "" : "GUARD_"}${key.toUpperCase()}`;
    const [fromEnvironment, fromFile] = [
      check(variable, Deno.env.get(variable), type),
      check(`${key} in ${configPath}`, config[key], type),
    ];
    return fromEnvironment ?? fromFile;
  }

  function check<T>(name: string, given: unknown, type: ValueType<T>): T | undefined {
    if (given !== undefined && typeof given !== "string" && typeof given !== "number") {
      return void problems.push(`Ignoring ${name}: use ${type.expected}`);
    }
    const text = String(given ?? "").trim();
    if (text === "") return undefined;
    if (type.secret) keepSecret(text);
    const value = type.read(text);
    if (value === undefined) {
      problems.push(`Ignoring ${name}${type.secret ? "" : ` ("${text}")`}: use ${type.expected}`);
    }
    return value;
  }

  const stateDir = setting("state_dir", PATH) ?? userPath(DEFAULT_STATE_DIR);
  const settings: Settings = {
    realBin: setting("real_bin", PROGRAM),
    cooldownSeconds: setting("cooldown_seconds", seconds(1)) ?? 21600,
    failureThreshold: setting("failure_threshold", COUNT) ?? 3,
    failureWindowSeconds: setting("failure_window_seconds", seconds(1)) ?? 600,
    probeSeconds: setting("probe_seconds", seconds(0)) ?? 900,
    fallbackModel: setting("fallback_model", MODEL),
    waitSeconds: setting("wait_seconds", seconds(0)) ?? 0,
    notifyScript: setting("notify_script", PATH) ?? userPath("~/.discord/notify.sh"),
    webhookUrl: setting("webhook_url", HTTP_URL),
    webhookKind: setting("webhook_kind", KIND),
    heartbeatUrl: setting("heartbeat_url", HTTP_URL),
    stateDir,
    paths: statePaths(stateDir),
    configPath,
    problems,
  };

  for (const key of Object.keys(config).filter((key) => !keys.includes(key))) {
    const hint = didYouMean(key, keys) || ` The keys are ${keys.join(", ")}, with no [section].`;
    problems.push(`Ignoring the unknown key "${key}" in ${configPath}.${hint}`);
  }
  if (Deno.env.get("CLAUDE_GUARD_NOW") && simulatedTime() === undefined) {
    problems.push(
      "Ignoring CLAUDE_GUARD_NOW: use a Unix time in seconds, or the path of a file that holds one",
    );
  }
  return settings;
}

// What the config file itself says, which is all that a scheduled run has.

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
