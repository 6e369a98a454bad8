// The ways in which a call can end.

/** How a call ended. */
export type Kind =
  | "ok"
  | "quota"
  | "rate-limited"
  | "overloaded"
  | "server"
  | "network"
  | "auth"
  | "billing"
  | "max-turns"
  | "max-budget"
  | "bad-request"
  | "usage-error"
  | "unknown-command"
  | "empty-answer"
  | "unfinished"
  | "killed"
  | "unknown";

const PLAIN_WORDS: Record<Kind, string> = {
  "ok": "succeeded",
  "quota": "hit a usage limit",
  "rate-limited": "was throttled",
  "overloaded": "found the API overloaded",
  "server": "met a server error",
  "network": "met a network fault",
  "auth": "could not log in",
  "billing": "met a billing error",
  "max-turns": "reached its max turns",
  "max-budget": "reached its max budget",
  "bad-request": "made a request that the API refused",
  "usage-error": "was given bad arguments",
  "unknown-command": "does not know that slash command",
  "empty-answer": "gave an empty answer and used no tool",
  "unfinished": "left its work unfinished",
  "killed": "was killed",
  "unknown": "failed",
};

/** A kind in plain words, to follow "claude". */
export function describeKind(kind: Kind): string {
  return PLAIN_WORDS[kind] ?? PLAIN_WORDS.unknown;
}

/** Faults of the service that pass by themselves, so that trying again can help. */
export function isTransient(kind: Kind): boolean {
  return ["rate-limited", "overloaded", "server", "network"].includes(kind);
}

const CALLERS_OWN: Kind[] = [
  "max-turns",
  "max-budget",
  "bad-request",
  "usage-error",
  "unknown-command",
  "empty-answer",
  "unfinished",
  "killed",
];

/** Failures that the caller brought about, which say nothing of whether Claude is up. */
export function isCallersOwn(kind: Kind): boolean {
  return CALLERS_OWN.includes(kind);
}
