// What tokens, passwords and webhook URLs look like.

import { once } from "../once.ts";
import type { Span } from "./meaning.ts";

interface Shape {
  /** Text without one of these is spared the cost of compiling the pattern. */
  clues: string[];
  /** It bounds what it skips, so that it cannot match slowly. The secret is the end of the match. */
  pattern: RegExp;
}

/** A quote ends at the next one that is escaped just as deeply, or else with its line. */
const QUOTED = String
  .raw`[bu]?(?<quote>\\{0,15}["'])(?<quoted>(?:(?!(?<!\\)\k<quote>)[^\n]){1,8192})`;
const QUOTE = String.raw`\\{0,15}["']`;

/**
 * The value that follows a name, which is all that tells a password from any other word. Without
 * quotes it ends at a space, at a closing quote, or at one of `ends` that leads to the next pair.
 */
function valueAfter(name: string, flags = "gi", ends = ""): RegExp {
  const part = [
    String.raw`[^\s"'\\${ends}]|\\{1,15} |\\{1,15}(?![\\"'])|${QUOTE}(?=\w)`,
    ...ends ? [String.raw`[${ends}](?![\s"'\\]|$|[\w .-]{1,40}=)`] : [],
  ];
  const bare = `(?<bare>(?:${part.join("|")}){4,8192})`;
  return new RegExp(`(?:${name})(?:${QUOTED}|${bare})`, flags);
}

const PASSWORD = "pass(?:w(?:or)?d|phrase)";
const KEY =
  "(?:api|access|account|client|encryption|master|private|secret|session|signing)[_-]?key";
const NAME =
  `(?:secret|token|${PASSWORD}|${KEY}(?:_base|-data)?|(?:["']|(?:db|user|smtp|admin)_)pass|;pwd|\\b_auth)`;
const CAPITAL_NAME = "(?:SECRET|PASS(?:WORD|WD)?|TOKEN|_KEY|_PWD)(?:_[A-Z_]{1,30})?";
const ASSIGNED = `(?:${QUOTE})?(?:=(?![=>])| {1,20}(?:=>?|:=) |=>)`;
const FIELD = String.raw`${QUOTE}[ \t]{0,20}:\s{0,40}(?=[bu]?${QUOTE}|\d)`;
// In prose, as in "token: expired", a colon is followed by plain words.
const LABELLED = String.raw`:[ \t]{1,20}(?=${QUOTE}|\S{0,40}\d)`;

/** A token starts a word, or follows an escape that ends in a letter or a digit. */
const WORD_START = String.raw`(?<=^|[^A-Za-z\d]|\\[abfv]|\\[0-3]\d\d|\[[\d;]{1,20}m)`;

/** A token that is known by how it starts. */
function prefixed(prefixes: string, rest: string): Shape {
  const starts = prefixes.split(" ");
  return {
    clues: starts,
    pattern: new RegExp(
      `${WORD_START}(?:${starts.join("|").replaceAll(".", "\\.")})${rest}`,
      "g",
    ),
  };
}

function listShapes(): Shape[] {
  return [
    { clues: ["sk-ant-"], pattern: /sk-ant-[\w-]+/g },
    { clues: ["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], pattern: /gh[pousr]_\w{12,}/g },
    prefixed(
      "sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ github_pat_ glpat- AIza",
      "[\\w-]{12,}",
    ),
    prefixed("xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- GOCSPX- ya29.", "[\\w.-]{12,}"),
    prefixed("npm_ hf_ tk_ gsk_ lin_api_ ntn_ shpat_ shpca_ shppa_ shpss_", "[A-Za-z0-9]{24,}"),
    prefixed(
      "dop_v1_ dckr_pat_ glsa_ glc_ figd_ hvs. hvb. tskey- pypi-AgE ops_ey",
      "[\\w+/=-]{24,}",
    ),
    prefixed("AKIA ASIA", "[A-Z0-9]{16}"),
    prefixed("AGE-SECRET-KEY-", "\\w+"),
    prefixed("SG.", "[\\w-]{16,32}\\.[\\w-]{16,}"),
    // A JSON web token, then a whole PEM file in base64.
    { clues: ["eyJ"], pattern: /(?<![\w-])eyJ[\w-]{8,4096}\.[\w-]{8,}\.[\w-]*/g },
    { clues: ["LS0tLS1CRUdJTi"], pattern: /LS0tLS1CRUdJTi[\w+/=]{40,}/g },
    // A Telegram bot's token.
    {
      clues: [..."0123456789"].map((digit) => `${digit}:`),
      pattern: /(?:\b|(?<=bot))\d{8,12}:[\w-]{30,}/g,
    },
    {
      clues: ["/webhooks/"],
      pattern: /https?:\/\/[\w.:-]{1,100}\/api\/(?:v\d{1,3}\/)?webhooks\/[^\s"'<>\\]+/g,
    },
    {
      clues: ["hooks.slack.com", "hc-ping.com", "ntfy.sh", "api.telegram.org"],
      pattern:
        /https?:\/\/(?:hooks\.slack\.com|hc-ping\.com|ntfy\.sh|api\.telegram\.org)\/[^\s"'<>\\]+/g,
    },
    // Up to the last @, since a password may hold one. Digits before a slash are a port.
    { clues: ["://"], pattern: /:\/\/(?<bare>[^\s/:"[]{0,200}:(?!\d{0,5}\/)[^\s"]{1,400})(?=@)/g },
    // A token in place of the user, as git hosts take it.
    { clues: ["://"], pattern: /https?:\/\/(?<bare>[\w-]{20,400})(?=@)/g },
    {
      clues: ["sig=", "signature="],
      pattern: /[?&][\w-]{0,8}sig(?:nature)?=(?<bare>[\w%+/=-]{16,})/gi,
    },
    { clues: ["cookie: "], pattern: /\bcookie: (?<bare>[\w.-]{1,100}=[^\r\n"'\\]+)/gi },
    {
      clues: ["bearer", "authorization"],
      pattern:
        /(?:\bBearer|Authorization[\\"']{0,16}: ?[\\"']{0,16}(?:Basic|token))[ +](?<bare>[\w.~+/=-]{8,})/gi,
    },
    {
      clues: ["secret", "token", "pass", "key", ";pwd", "_auth"],
      pattern: valueAfter(`${NAME}(?:${ASSIGNED}|${FIELD}|${LABELLED})`, "gi", "&,;"),
    },
    {
      clues: ["SECRET", "TOKEN", "PASS", "_KEY", "_PWD"],
      pattern: valueAfter(`${CAPITAL_NAME}(?:=|${FIELD}|${LABELLED})`, "g"),
    },
    // A whole assignment in quotes, as `set -x` prints one.
    {
      clues: ["SECRET", "TOKEN", "PASS", "_KEY", "_PWD"],
      pattern: new RegExp(String.raw`'\w{0,60}${CAPITAL_NAME}=(?<bare>[^'\r\n]{4,400})(?=')`, "g"),
    },
    // YAML, where a value with no digit is told from prose by standing alone.
    {
      clues: ["passw", "passp", "_secret", "_token"],
      pattern: valueAfter(
        String.raw`(?:${PASSWORD}|(?:_secret|_token)(?=: [a-z]{12})): (?=\S{4,200}(?:$| +#))`,
        "gim",
      ),
    },
    // A variable as Kubernetes and ECS list it.
    {
      clues: ["value"],
      pattern: valueAfter(String.raw`${CAPITAL_NAME}[\s\\"',]{1,60}value[\\"']{0,16}: ?`, "g"),
    },
    { clues: ["</"], pattern: new RegExp(String.raw`${NAME}>(?<bare>[^\s<]{4,8192})(?=</)`, "gi") },
    // The logins that Docker, .netrc and MySQL's command line hold.
    { clues: ['"auth'], pattern: /"auth\\*": ?\\*"(?<bare>[A-Za-z\d+/=]{16,})/g },
    {
      clues: ["login "],
      pattern: valueAfter(String.raw`\bmachine \S{1,100}\s+login \S{1,100}\s+password `, "g"),
    },
    {
      clues: ["mysql"],
      pattern: valueAfter(String.raw`\bmysql\w{0,8} (?:\S{1,100} ){0,8}-p`, "g"),
    },
    {
      clues: ["--password", "--token", "--api-key", "--secret"],
      pattern: valueAfter("--(?:password|token|api-key|secret) (?!-)"),
    },
    {
      clues: [" -u ", " --user "],
      pattern: / (?:-u|--user) [\\'"]{0,16}[\w.@-]{1,100}:(?!\d+\s)(?<bare>[^\s'"\\]+)/g,
    },
    // Claude's partial messages cut a secret into pieces with no shape. The whole message follows.
    {
      clues: ['_delta"'],
      pattern: valueAfter('_delta", ?"(?:text|thinking|partial_json)": ?(?=")', "g"),
    },
  ];
}

const shapes = once(listShapes);

/** Where `text` holds something that is shaped like a secret. */
export function* shapedSecrets(text: string): Generator<Span> {
  const lower = text.toLowerCase();
  for (const { clues, pattern } of shapes()) {
    if (!clues.some((clue) => (pattern.ignoreCase ? lower : text).includes(clue))) continue;
    for (const { 0: match, index, groups } of text.matchAll(pattern)) {
      const [secret, end] = [groups?.quoted ?? groups?.bare ?? match, index + match.length];
      yield [end - secret.length, end];
    }
  }
}
