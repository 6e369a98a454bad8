import { once } from "./once.ts";

const HIDDEN = "[redacted]";

export const SECRET_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_FOUNDRY_API_KEY",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "AWS_BEARER_TOKEN_BEDROCK",
];

// Each pattern starts with a literal and bounds what it skips, so that none can match slowly.
// The first group, where there is one, is kept.
const shapes = once(() => [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]{0,30}KEY-----)?/g,
  /()https?:\/\/[\w.:-]{1,100}\/api\/(?:v\d+\/)?webhooks\/[^\s"'<>]+/g,
  /()https?:\/\/(?:hooks\.slack\.com|hc-ping\.com|ntfy\.sh|api\.telegram\.org)\/[^\s"'<>]+/g,
  /(:\/\/)[^\s/@:]{0,200}:[^\s/@]{1,400}(?=@)/g,
  /()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza)[\w-]{12,}/g,
  /()\b(?:sk-ant-[\w-]+|(?:npm|hf|tk)_[A-Za-z0-9]{24,}|(?:AKIA|ASIA)[A-Z0-9]{16})/g,
  /()\beyJ[\w-]{8,400}\.[\w-]{8,}\.[\w-]*/g,
  /(\b|bot)\d{8,12}:[\w-]{30,}/g,
  /(\bBearer |Authorization: (?:Basic|token) )(?=[\w.~+/=-]{8})(?!token\b)[\w.~+/=-]+/gi,
  /((?:secret|token|passw(?:or)?d|(?:api|access|private|secret)[_-]?key)["']?(?:=| = |["']: ?|: (?=\S{0,40}\d)))(?:"[^"\n]{1,400}"|'[^'\n]{1,400}'|[^\s"'&,;]{4,})/gi,
  /((?:SECRET|PASS|TOKEN|_KEY)(?:_[A-Z_]{1,30})?=)(?:"[^"\n]{1,400}"|'[^'\n]{1,400}'|[^\s"'&,;]{4,})/g,
  /( (?:-u|--user) ['"]?[\w.@-]{1,100}:)(?!\d+\s)[^\s'"]+/g,
  /(--(?:password|token|api-key|secret) )[^\s-]\S*/g,
]);

const known = new Set<string>();

/** Hides this exact value from now on. For a URL, the part after the host is hidden alone too. */
export function keepSecret(value: string): void {
  const path = value.includes("://") ? `/${value.split("/").slice(3).join("/")}` : "";
  for (const part of [value, path]) {
    if (part.length >= 8) known.add(part);
  }
}

/** Text without the secrets that we hold, nor anything shaped like a token, key or webhook. */
export function redact(text: string): string {
  if (text === "") return text;
  for (const name of SECRET_VARIABLES) keepSecret(Deno.env.get(name) ?? "");
  let safe = text;
  for (const secret of known) safe = safe.replaceAll(secret, HIDDEN);
  for (const shape of shapes()) safe = safe.replace(shape, `$1${HIDDEN}`);
  return safe;
}
