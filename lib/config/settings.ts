// The settings, from the environment and the config file.

import { parse, TomlError } from "smol-toml";
import { parseDuration, simulatedTime } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { readText, userPath } from "../base/files.ts";
import { keepSecret } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import { DEFAULT_STATE_DIR, type StatePaths, statePaths } from "./paths.ts";
import { givenVariable } from "./variables.ts";

const WEBHOOK_KINDS = ["discord", "slack", "telegram", "ntfy", "json"] as const;
export type WebhookKind = typeof WEBHOOK_KINDS[number];

const MAX_CONFIG_BYTES = 64 * 1024;

interface ValueType<T> {
  read(text: string): T | undefined;
  expected: string;
  secret?: boolean;
  /** Whether the config may give it as a boolean or an array. */
  anyToml?: boolean;
  /** Whether an empty text is a value, and does not give way to the next source. */
  mayBeEmpty?: boolean;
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
const MODEL_OR_OFF: ValueType<string> = {
  read: (text) => text && MODEL.read(text),
  expected: 'a model such as haiku, or "" for off',
  mayBeEmpty: true,
};
export const TIME_OF_DAY: ValueType<string> = {
  read: (text) => /^([01]?\d|2[0-3]):[0-5]\d$/.test(text) ? text : undefined,
  expected: 'a time of day such as "08:00"',
};
const COMMAND: ValueType<string> = { read: String, expected: "a shell command" };
const DOLLARS: ValueType<number> = {
  read: (text) => /^\$?\d{0,7}\.?\d+$/.test(text) ? Number(text.replace("$", "")) : undefined,
  expected: "dollars, such as 20",
};
const KIND: ValueType<WebhookKind> = {
  read: (text) => WEBHOOK_KINDS.find((kind) => kind === text.toLowerCase()),
  expected: `one of ${WEBHOOK_KINDS.join(", ")}`,
};
const SWITCH: ValueType<boolean> = {
  read: (text) => /^(true|1)$/.test(text) ? true : /^(false|0)$/.test(text) ? false : undefined,
  expected: "true or false",
  anyToml: true,
};
const USER_IDS: ValueType<string[]> = {
  read: (text) => /^\d+([, ]+\d+)*$/.test(text) ? text.split(/[, ]+/) : undefined,
  expected: "Telegram user ids, such as [1234, 5678]",
  anyToml: true,
};
const HTTP_URL: ValueType<string> = {
  read: (text) => isHttpUrl(text) ? text : undefined,
  expected: "a URL that starts with https:// or http://",
  secret: true,
};

export interface SettingRow {
  /** In the config file. Its variable follows from it. */
  key: string;
  type: ValueType<unknown>;
  /** Its default, as it would be written. */
  unset?: string | number | boolean;
  /** What the config's template shows, if not the default. */
  example?: string | number | boolean | number[];
  /** Whole sentences, for the config's template and the reference. */
  help: string;
}

/** By the field of `Settings` that each fills. */
const ROWS = {
  webhookUrl: {
    key: "webhook_url",
    type: HTTP_URL,
    example: "https://discord.com/api/webhooks/ID/TOKEN",
    help: "Where alerts go: Discord, Slack, Telegram, ntfy, or any URL that takes JSON.",
  },
  webhookKind: {
    key: "webhook_kind",
    type: KIND,
    example: "json",
    help: "discord, slack, telegram, ntfy or json. By default it is told from the URL.",
  },
  replies: {
    key: "replies",
    type: SWITCH,
    unset: false,
    help: "On ntfy or Telegram, alerts get buttons that answer, resume, run or pause. " +
      "Anyone who can read the ntfy topic can press them.",
  },
  repliesFrom: {
    key: "replies_from",
    type: USER_IDS,
    example: [1234, 5678],
    help: "In a Telegram group, the ids of the users who may reply.",
  },
  notifyScript: {
    key: "notify_script",
    type: PATH,
    unset: "~/.discord/notify.sh",
    help: "A program to try before the webhook, if it exists.",
  },
  heartbeatUrl: {
    key: "heartbeat_url",
    type: HTTP_URL,
    example: "https://hc-ping.com/UUID",
    help: "Pinged by each tick, so that a service can notice that this machine is down.",
  },
  reportAt: {
    key: "report_at",
    type: TIME_OF_DAY,
    example: "08:00",
    help: "The local time at which to send a daily report. It quotes what your agents said.",
  },
  realBin: {
    key: "real_bin",
    type: PROGRAM,
    example: "~/.local/bin/claude",
    help: "The real claude. By default it is found anew on each call.",
  },
  cooldownSeconds: {
    key: "cooldown_seconds",
    type: seconds(1),
    unset: 21600,
    help: "How long to stop when Claude does not say when it will work again.",
  },
  failureThreshold: {
    key: "failure_threshold",
    type: COUNT,
    unset: 3,
    help: "This many failed calls within the window make the guard suspect an outage.",
  },
  failureWindowSeconds: {
    key: "failure_window_seconds",
    type: seconds(1),
    unset: 600,
    help: "The window in which those failures are counted.",
  },
  probeSeconds: {
    key: "probe_seconds",
    type: seconds(0),
    unset: 900,
    help: "How often to ask Claude whether a limit is over. 0 turns every probe off.",
  },
  fallbackModel: {
    key: "fallback_model",
    type: MODEL,
    example: "sonnet",
    help: "The model to use while another has reached a limit of its own.",
  },
  lastWordsModel: {
    key: "last_words_model",
    type: MODEL_OR_OFF,
    unset: "haiku",
    help:
      'The model that reads whether an agent says that its work is not done. "" turns that off.',
  },
  overflowKeyCommand: {
    key: "overflow_key_command",
    type: COMMAND,
    example: "pass show anthropic/api-key",
    help: "A shell command that prints the API key on which jobs with --overflow pay.",
  },
  overflowMonthlyUsd: {
    key: "overflow_monthly_usd",
    type: DOLLARS,
    example: 20,
    help: "The most that all jobs together pay on that key in a calendar month, in dollars.",
  },
  waitSeconds: {
    key: "wait_seconds",
    type: seconds(0),
    unset: 0,
    help: "How long a call outside a job waits for Claude, instead of failing.",
  },
  stateDir: {
    key: "state_dir",
    type: PATH,
    unset: DEFAULT_STATE_DIR,
    help: "The folder for the circuit file, history and logs.",
  },
} satisfies Record<string, SettingRow>;

export const SETTING_ROWS: SettingRow[] = Object.values(ROWS);

type SettingRows = typeof ROWS;
type SettingValues = {
  [Field in keyof SettingRows]:
    | NonNullable<ReturnType<SettingRows[Field]["type"]["read"]>>
    | (SettingRows[Field] extends { unset: unknown } ? never : undefined);
};

export interface Settings extends SettingValues {
  paths: StatePaths;
  configPath: string;
  /** What was ignored, each with its fix. A bad value gives way to the next source. */
  problems: string[];
}

export function variableOf(key: string): string {
  return `CLAUDE_${key === "real_bin" ? "" : "GUARD_"}${key.toUpperCase()}`;
}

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
  const keys = SETTING_ROWS.map(({ key }) => key);

  function setting({ key, type, unset }: SettingRow): unknown {
    const variable = variableOf(key);
    const [fromEnvironment, fromFile] = [
      check(variable, givenVariable(variable), type),
      check(`${key} in ${configPath}`, config[key], type),
    ];
    return fromEnvironment ?? fromFile ?? (unset === undefined ? unset : type.read(`${unset}`));
  }

  function check<T>(name: string, given: unknown, type: ValueType<T>): T | undefined {
    if (!type.anyToml && !["undefined", "string", "number"].includes(typeof given)) {
      return void problems.push(`Ignoring ${name}: use ${type.expected}`);
    }
    const text = String(given ?? "").trim();
    if (given === undefined || (text === "" && !type.mayBeEmpty)) return undefined;
    if (type.secret) keepSecret(text);
    const value = type.read(text);
    if (value === undefined) {
      problems.push(`Ignoring ${name}${type.secret ? "" : ` ("${text}")`}: use ${type.expected}`);
    }
    return value;
  }

  const values = Object.fromEntries(
    Object.entries(ROWS).map(([field, row]) => [field, setting(row)]),
  ) as SettingValues;

  for (const key of Object.keys(config).filter((key) => !keys.includes(key))) {
    const hint = didYouMean(key, keys) || ` The keys are ${keys.join(", ")}, with no [section].`;
    problems.push(`Ignoring the unknown key "${key}" in ${configPath}.${hint}`);
  }
  if (Deno.env.get("CLAUDE_GUARD_NOW") && simulatedTime() === undefined) {
    problems.push(
      "Ignoring CLAUDE_GUARD_NOW: use a Unix time in seconds, or the path of a file that holds one",
    );
  }
  return { ...values, paths: statePaths(values.stateDir), configPath, problems };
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
