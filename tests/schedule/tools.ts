// The real parsers that check what we write.

import assert from "node:assert/strict";
import { which } from "../../lib/process/programs.ts";

const REQUIRED = Deno.build.os === "linux" && Deno.env.get("CI") === "true" &&
  Deno.env.get("CLAUDE_GUARD_TEST_TOOLS") === "required";

/** Test options that skip a test unless it can run here. In CI it must. */
export function onlyIf(possible) {
  return { ignore: !possible && !REQUIRED };
}

function isThere(program) {
  // The stand-in for a Mac runs on Linux, and must not find its systemd.
  if (program.startsWith("systemd") && Deno.build.os !== "linux") return false;
  return which(program) !== undefined;
}

export function needs(...programs) {
  return onlyIf(programs.every(isThere));
}

export function run([program, ...args], options = {}) {
  const { code, stdout, stderr } = new Deno.Command(program, { args, ...options }).outputSync();
  const decode = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  return { code, stdout: decode(stdout), stderr: decode(stderr) };
}

export function python(code, ...args) {
  const ran = run(["python3", "-c", `import json, plistlib, shlex, sys\n${code}`, ...args]);
  assert.equal(ran.code, 0, ran.stderr);
  return ran.stdout;
}

export function readPlists(...paths) {
  const code = "print(json.dumps([plistlib.load(open(p, 'rb')) for p in sys.argv[1:]]))";
  return JSON.parse(python(code, ...paths));
}

/** Has systemd load the units, and gives its dump of them. A warning fails the test. */
export function verifyUnits(scratch, paths) {
  const env = { HOME: scratch, XDG_RUNTIME_DIR: scratch, SYSTEMD_LOG_LEVEL: "debug" };
  const args = ["--user", "verify", "--recursive-errors=no", "--man=no", "--generators=no"];
  const ran = run([which("systemd-analyze"), ...args, ...paths], { clearEnv: true, env });
  assert.equal(ran.code, 0, ran.stderr.split("\n").filter((line) => /quota/.test(line)).join("\n"));
  return ran.stdout;
}

/** The words of each ExecStart in a dump, which quotes them with C escapes. */
export function execStarts(dump) {
  const named = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
  const unescape = (_, octal, sign) =>
    octal ? String.fromCharCode(parseInt(octal, 8)) : named[sign] ?? sign;
  return Array.from(
    dump.matchAll(/\tCommand Line: ([^\n]*)/g),
    ([, line]) =>
      Array.from(line.matchAll(/"((?:[^"\\]|\\.)*)"|[^ ]+/gs), ([bare, quoted]) =>
        // When it runs the command, systemd takes $$ for a dollar, and a lone one for a variable.
        (quoted?.replace(/\\(?:([0-7]{3})|(.))/gs, unescape) ?? bare)
          .replace(/\$(\$?)/g, (_, second) => second || "<variable>")),
  );
}

export const AWKWARD = [
  "two words",
  `it's "quoted"`,
  "100% %h %%",
  "$HOME ${HOME} $(id) `id` $$",
  "<a & b> &amp; ]]> -->",
  "日本語のレポート 🙂",
  "back\\slash \\\\ \\% \\",
  "line one\nline two\n",
  "",
  ";",
  "~ * # --help",
];

/** A program that writes its folder and arguments beside itself. `recorded` reads them. */
export function recorder(box) {
  const program = box.script(
    "record",
    `printf '%s\\0' "$PWD" "$@" > "$0.new"; mv "$0.new" "$0.out"`,
  );
  return { program, recorded: () => box.read("record.out")?.split("\0").slice(0, -1) };
}

/** The shell code in a crontab line. Debian's and BSD's cron also take `\\` for one backslash. */
export function cronCommand(line, { halvesBackslashes = true } = {}) {
  const command = line.trimEnd().replace(/^(\S+ ){5}/, "");
  return command.replace(/\\(.)|%.*/gs, (all, escaped) => {
    if (escaped === undefined) return "";
    return escaped === "%" || (escaped === "\\" && halvesBackslashes) ? escaped : all;
  });
}
