// What tokens, passwords and webhook URLs look like.

/** A range of UTF-16 units, with its end left out. */
export type SecretSpan = [start: number, end: number];

interface SecretShape {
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
function valueAfter(name: string, flags = "gi", { ends = "", shortest = 4 } = {}): RegExp {
  const part = [
    String.raw`[^\s"'\\${ends}]|\\{1,15} |\\{1,15}(?![\\"'])|${QUOTE}(?=\w)`,
    ...ends ? [String.raw`[${ends}](?![\s"'\\]|$|[\w .-]{1,40}=)`] : [],
  ];
  const bare = `(?<bare>(?:${part.join("|")}){${shortest},8192})`;
  return new RegExp(`(?:${name})(?:${QUOTED}|${bare})`, flags);
}

const PASSWORD = "pass(?:w(?:or)?d|phrase)";
const KEY =
  "(?:api|access|account|client|encryption|master|private|secret|session|signing)[_-]?key";
const NAME =
  `(?:secret|token|${PASSWORD}|${KEY}(?:_base|-data)?|(?:["']|(?:db|user|smtp|admin)_)pass|;pwd|\\b_auth)`;
const OPTION_NAME = `(?:${PASSWORD}|pass|pwd|token|secret|${KEY}|auth-?key)`;
const CAPITAL_NAME = "(?:SECRET|PASS(?:WORD|WD)?|TOKEN|_KEY|_PWD)(?:_[A-Z_]{1,30})?";
const ASSIGNED = `(?:${QUOTE})?(?:=(?![=>])| {1,20}(?:=>?|:=) |=>)`;
const FIELD = String.raw`${QUOTE}[ \t]{0,20}:\s{0,40}(?=[bu]?${QUOTE}|\d)`;
// In prose, as in "token: expired", a colon is followed by plain words.
const LABELLED = String.raw`:[ \t]{1,20}(?=${QUOTE}|\S{0,40}\d)`;

/** A token starts a word, or follows an escape that ends in a letter or a digit. */
const WORD_START = String.raw`(?<=^|[^A-Za-z\d]|\\[abfv]|\\[0-3]\d\d|\[[\d;]{1,20}m)`;

/** A token that is known by how it starts. */
function prefixed(prefixes: string, rest: string): SecretShape {
  const starts = prefixes.split(" ");
  return {
    clues: starts,
    pattern: new RegExp(
      `${WORD_START}(?:${starts.join("|").replaceAll(".", "\\.")})${rest}`,
      "g",
    ),
  };
}

/** Between the words of a command, which an error may print as a list: `['sshpass', '-p', …]`. */
const GAP = String.raw`(?:[ \t]{1,8}|${QUOTE}, ?)`;
const NEXT_WORD = `${GAP}(?:${QUOTE})?`;
/** A word of the same command. After `--` or `claude`, a -p is another program's. */
const ARGUMENT = String.raw`(?!--[\s"']|\S{0,100}claude\b)[^\s;|&"']{1,100}(?:${QUOTE}(?= ))?`;
const ARGUMENTS = `(?:${NEXT_WORD}${ARGUMENT}){0,12}?`;

/** The value of an option that is a password only to these programs. `between` may come first. */
function passwordOption(programs: string, option: string, between = ARGUMENTS): SecretShape {
  const names = programs.split(" ");
  const start = String.raw`\b(?:${names.join("|")})[\w-]{0,12}${between}${NEXT_WORD}`;
  return { clues: names, pattern: valueAfter(`${start}(?:${option})(?!-)`, "g", { shortest: 1 }) };
}

/** A switch of sshpass, or -P with the prompt to look for. */
const SSHPASS_OPTION = String.raw`-P ?(?:'[^'\n]{1,60}'|"[^"\n]{1,60}"|\S{1,60})|-\w`;

const PASSWORD_OPTIONS: SecretShape[] = [
  // A later -p is the port of the ssh that it starts.
  passwordOption(
    "sshpass",
    `-v?p${GAP}?(?!${QUOTE},)`,
    `(?:${NEXT_WORD}(?:${SSHPASS_OPTION})){0,3}?`,
  ),
  // With a space after it, -p makes these ask for the password.
  passwordOption("mysql mariadb 7z unrar", `-p(?!${QUOTE},)`),
  passwordOption("mongo twine rabbitmqadmin cqlsh", `-p${GAP}`),
  passwordOption(
    "docker podman nerdctl buildah skopeo oras helm az oc cf",
    `-p${GAP}`,
    `(?:${NEXT_WORD}registry)?${NEXT_WORD}login${ARGUMENTS}`,
  ),
  passwordOption("redis-cli valkey-cli", `-a${GAP}`),
  passwordOption("sqlcmd ipmitool mosquitto_ zip unzip", `-P${GAP}`),
  passwordOption("ldap", `-w${GAP}`),
  passwordOption("ssh-keygen", `-[NP]${GAP}`),
  passwordOption("openssl", `-k${GAP}|pass:`),
  passwordOption("keytool jarsigner", `-(?:src|dest)?(?:store|key)pass${GAP}`),
  passwordOption(
    "security",
    `(?<=security.{0,300}(?:keychain|password|import).{0,300})-[pPw]${GAP}`,
  ),
  passwordOption("smbclient rpcclient", String.raw`-U${NEXT_WORD}[^\s%]{1,100}%`),
  passwordOption("lftp", String.raw`-u${NEXT_WORD}[^\s,]{1,100},`),
  passwordOption("curl", String.raw`(?:-[uU]|--(?:proxy-)?user)=?(?:${NEXT_WORD})?[\w.@-]{0,100}:`),
];

const SHAPES: SecretShape[] = [
  ...PASSWORD_OPTIONS,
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
  // In a URL, even a plain name such as `key` is a credential.
  {
    clues: ["key=", "auth=", "pass=", "pw=", "pwd=", "jwt=", "credential=", "credentials="],
    pattern:
      /(?:[?&#]|&amp;)(?:[\w.-]{0,30}key|auth|pass|pwd?|jwt|[\w-]{0,10}credentials?)=(?<bare>[^\s&#"'<>\\]{4,8192})/gi,
  },
  // These also name harmless things, as in `?code=404`, which are short.
  {
    clues: ["code=", "id=", "session=", "ticket="],
    pattern:
      /(?:[?&#;]|&amp;)(?:code|app_?id|sid|\w{0,3}sess(?:ion)?_?(?:id)?|ticket)=(?<bare>[\w%+/=.~-]{16,8192})/gi,
  },
  { clues: ["cookie: "], pattern: /\bcookie: (?<bare>[\w.-]{1,100}=[^\r\n"'\\]+)/gi },
  {
    clues: ["bearer", "authorization"],
    pattern:
      /(?:\bBearer|Authorization[\\"']{0,16}: ?[\\"']{0,16}(?:Basic|token))[ +](?<bare>[\w.~+/=-]{8,})/gi,
  },
  {
    clues: ["secret", "token", "pass", "key", ";pwd", "_auth"],
    pattern: valueAfter(`${NAME}(?:${ASSIGNED}|${FIELD}|${LABELLED})`, "gi", { ends: "&,;" }),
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
  // The logins that Docker and .netrc hold.
  { clues: ['"auth'], pattern: /"auth\\*": ?\\*"(?<bare>[A-Za-z\d+/=]{16,})/g },
  {
    clues: ["login "],
    pattern: valueAfter(String.raw`\bmachine \S{1,100}\s+login \S{1,100}\s+password `, "g"),
  },
  // An option whose name ends like a secret's, and the same as a setting: `config set NAME VALUE`.
  {
    clues: ["--"],
    pattern: valueAfter(
      `--(?!no-|ask-|with-)(?:[a-z\\d]{1,20}-){0,3}${OPTION_NAME}${GAP}(?!(?:${QUOTE})?-)`,
    ),
  },
  {
    clues: ["config set ", "configure set "],
    pattern: valueAfter(String.raw`\bconfig(?:ure)? set \S{0,100}${OPTION_NAME} `),
  },
  // What is piped to a program that reads a password.
  {
    clues: ["sudo -S", "-stdin", "chpasswd", "--with-token"],
    pattern:
      /\b(?:echo(?: -n)?|printf) (?<bare>[^|\n]{1,400}?)(?= ?\|[^|\n;&]{0,200}(?:sudo -S|--password-stdin|chpasswd|--with-token))/g,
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

/** Where `text` holds something that is shaped like a secret. */
export function* shapedSecrets(text: string): Generator<SecretSpan> {
  const lower = text.toLowerCase();
  for (const { clues, pattern } of SHAPES) {
    if (!clues.some((clue) => (pattern.ignoreCase ? lower : text).includes(clue))) continue;
    for (const { 0: match, index, groups } of text.matchAll(pattern)) {
      const [secret, end] = [groups?.quoted ?? groups?.bare ?? match, index + match.length];
      yield [end - secret.length, end];
    }
  }
}

// Private keys: the one kind of secret that runs over many lines, each of which may have a prefix.

/** No secret is taken to be longer. An RSA key of 16,384 bits has 12,600 characters. */
export const LONGEST_SECRET = 32 * 1024;

/** The armour of PEM, OpenSSH, SSH2 and PGP keys, and PuTTY's. A form writes a space as `+`. */
const MARKER =
  /(?:-{4,5} ?)?(?:(?<begin>BEGIN)|END)[ +][A-Z\d +]{0,30}(?:PRIVATE|SECRET)[ +]KEY(?:[ +]BLOCK)?(?: ?-{4,5})?|(?<putty>Private-Lines:)|Private-MAC: \w*/g;

/** A full line of a key, or a shorter one that stands alone but for a diff's or a listing's marks. */
const KEY_LINE = /[A-Za-z\d+/=]{40,}|(?<=[\r\n][^A-Za-z\r\n]{0,16})[A-Za-z\d+/=]+(?=[\r\n"]|$)/g;
/** Room for an encrypted key's headers, or for a logger's prefix. */
const LONGEST_GAP = 240;

interface KeyMarker {
  opens: boolean;
  span: SecretSpan;
}

function markersIn(text: string): KeyMarker[] {
  if (!["PRIVATE", "SECRET", "Private-"].some((clue) => text.includes(clue))) return [];
  return Array.from(text.matchAll(MARKER), ({ 0: marker, index, groups }) => ({
    opens: Boolean(groups!.begin ?? groups!.putty),
    span: [index, index + marker.length],
  }));
}

function keyLines(text: string, [start, end]: SecretSpan): SecretSpan[] {
  return Array.from(
    text.slice(start, end).matchAll(KEY_LINE),
    ({ 0: line, index }) => [start + index, start + index + line.length],
  );
}

/** A marker with the lines that follow on from it, for a key whose other end was not printed. */
function adjoining(text: string, marker: SecretSpan, lines: SecretSpan[]): SecretSpan[] {
  const spans: SecretSpan[] = [[...marker]];
  for (const line of lines) {
    const last = spans.at(-1)!;
    const gap = text.slice(Math.min(last[1], line[1]), Math.max(last[0], line[0]));
    if (gap.length > LONGEST_GAP) break;
    if (/[A-Za-z"]/.test(gap)) spans.push(line);
    else spans[spans.length - 1] = [Math.min(last[0], line[0]), Math.max(last[1], line[1])];
  }
  return spans;
}

/** Where `text` holds a private key, or the start or end of one. */
export function* privateKeys(text: string): Generator<SecretSpan> {
  const markers = markersIn(text);
  for (let i = 0; i < markers.length; i++) {
    const [{ opens, span }, next] = [markers[i], markers[i + 1]];
    const [start, end] = span;
    if (!opens) {
      const from = Math.max(markers[i - 1]?.span[1] ?? 0, start - LONGEST_SECRET);
      yield* adjoining(text, span, keyLines(text, [from, start]).reverse());
    } else if (next && !next.opens && next.span[1] - start <= LONGEST_SECRET) {
      yield [start, markers[++i].span[1]];
    } else {
      const to = Math.min(next?.span[0] ?? text.length, end + LONGEST_SECRET);
      yield* adjoining(text, span, keyLines(text, [end, to]));
    }
  }
}

/** The marker of a key that has begun in `text`, and whose end may be still to come. */
export function unfinishedKey(text: string): SecretSpan | undefined {
  const last = markersIn(text).at(-1);
  return last?.opens && text.length - last.span[0] < LONGEST_SECRET ? last.span : undefined;
}
