// The packed form loads the compiled code of its whole first file at every start, at a millisecond
// for each 50 KB. So the functions that everyday work never calls are turned into text, and are
// compiled on their first call. Which ones those are can make a command slower, and never wrong.

import { parseAst } from "rollup/parseAst";
import { discard, readText } from "../lib/base/files.ts";
import { dirname } from "../lib/base/paths.ts";
import { shellWord } from "../lib/base/text.ts";
import { PACKED_FLAGS } from "./bundle.ts";

/** Everyday work, as shell code. The first run of each kind also sets things up, and is left out. */
const EVERYDAY = `
guard() { ./claude-quota-guard "$@" </dev/null; }
job() { guard --job job -- sh -c '"$CLAUDE" -p hi'; }
glance() { echo '{"rate_limits":{"five_hour":{"used_percentage":9}}}' | ./claude-quota-guard statusline; }
work() { guard -p hi; job; guard --status; glance; }
work; (export CLAUDE_NOTE=1; work)
guard --open 60 pause; export CLAUDE_NOTE=1; work`;

interface Declaration {
  name: string;
  start: number;
  end: number;
}

function functionsIn(code: string): Declaration[] {
  return parseAst(code).body.flatMap((node) =>
    node.type === "FunctionDeclaration"
      ? { ...node as unknown as Declaration, name: node.id.name }
      : []
  );
}

/** `code` with each of `functions` as text. `onLoad` is code that sees its `index`. */
function deferring(code: string, functions: Declaration[], onLoad = ""): string {
  const texts = functions.map(({ start, end }) => code.slice(start, end));
  const rest = [{ end: 0 }, ...functions]
    .map(({ end }, index) => code.slice(end, functions[index]?.start)).join(";");
  // A direct eval sees the module's own names. One long string loads sooner than many short ones.
  return `let $texts;function $deferred(index){let loaded;return function(...args){` +
    `if(!loaded){${onLoad};$texts??=${JSON.stringify(texts.join("\0"))}.split("\\0");` +
    `loaded=eval("("+$texts[index]+")")}return loaded.apply(this,args)}}` +
    `const ${functions.map(({ name }, index) => `${name}=$deferred(${index})`)};${rest}`;
}

/** Does the everyday work in a scratch home, and gives the indexes of the functions that it calls. */
async function calledEveryDay(
  main: string,
  code: string,
  all: Declaration[],
): Promise<Set<number>> {
  const home = Deno.makeTempDirSync({ dir: dirname(dirname(main)) });
  const [noting, notes] = [`${dirname(main)}/noting.mjs`, `${home}/called`];
  const note =
    `if(Deno.env.get("CLAUDE_NOTE"))$notes.writeSync(new TextEncoder().encode(index+" "))`;
  // Before the guard gives up the right to write there.
  const open = `const $notes=Deno.openSync(${JSON.stringify(notes)},{append:true,create:true});`;
  const deno = [Deno.execPath(), "run", "--no-config", ...PACKED_FLAGS, noting].map(shellWord);
  const script = (name: string, body: string): void =>
    Deno.writeTextFileSync(`${home}/${name}`, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  try {
    Deno.writeTextFileSync(noting, open + deferring(code, all, note));
    script("claude-quota-guard", `exec ${deno.join(" ")} "$0" "$@"`);
    script("claude", "echo OK");
    script("notify", "");
    Deno.writeTextFileSync(`${home}/config.toml`, '# Settings\nnotify_script = "~/notify"\n');
    await new Deno.Command("/bin/sh", {
      args: ["-c", EVERYDAY],
      cwd: home,
      clearEnv: true,
      env: {
        ...{ HOME: home, TMPDIR: home, PATH: `${home}:/usr/bin:/bin` },
        CLAUDE_GUARD_CONFIG: `${home}/config.toml`,
        DENO_NO_UPDATE_CHECK: "1",
      },
    }).output();
    const called = readText(notes)?.match(/\d+/g)?.map(Number);
    if (!called) throw new Error("The bundle does none of the everyday work");
    return new Set(called);
  } finally {
    for (const path of [home, noting]) discard(path);
  }
}

export async function deferRareFunctions(main: string): Promise<void> {
  const code = Deno.readTextFileSync(main);
  const all = functionsIn(code);
  const called = await calledEveryDay(main, code, all);
  Deno.writeTextFileSync(main, deferring(code, all.filter((_, index) => !called.has(index))));
}
